#include "compiler/analysis/loops.h"

#include <map>
#include <unordered_map>
#include <utility>

#include "compiler/variant/device_scalars.h"

namespace ndk::middle {
namespace {

using namespace ir;

std::optional<Combine> combineOf(Op op) {
  switch (op) {
    case Op::Add:
    case Op::Sub: return Combine::Add;
    case Op::Mul: return Combine::Mul;
    case Op::Min: return Combine::Min;
    case Op::Max: return Combine::Max;
    case Op::And: return Combine::And;
    case Op::Or: return Combine::Or;
    case Op::Xor: return Combine::Xor;
    default: return std::nullopt;
  }
}

/// Reads `value` as `self combine operand`, where `self` is a view of `target`.
std::optional<Update> peel(Expr value, Expr self, Expr target) {
  if (value.op() == Op::Math && value.function() == MathFunction::Fma && value[2] == self) {
    const Expr product = value[0] * value[1];
    return mentions(product, target) ? std::nullopt : std::optional(Update{Combine::Add, product});
  }
  const auto combine = combineOf(value.op());
  if (!combine) return std::nullopt;
  const bool onLeft = mentions(value[0], target);
  if (onLeft == mentions(value[1], target) || (!onLeft && value.op() == Op::Sub))
    return std::nullopt;
  const Expr rest = value[onLeft ? 0 : 1], other = value[onLeft ? 1 : 0];
  const Expr operand = value.op() == Op::Sub ? -other : other;
  if (rest == self) return Update{*combine, operand};
  const auto inner = peel(rest, self, target);
  if (!inner || inner->combine != *combine) return std::nullopt;
  return Update{*combine, combined(*combine, inner->operand, operand)};
}

Obstacle variableObstacle(const Stmt& loop, LoopFacts& facts) {
  const std::vector<Expr> assigned = assignedBy(loop);
  const ExprSet carried(assigned.begin(), assigned.end());
  std::unordered_map<Expr, Combine> combines;
  Expr culprit;
  const auto isRead = [&](Expr use) {
    return use.isMutable() && anyNode(use, [&](Expr node) {
             if (carried.contains(node)) culprit = node;
             return carried.contains(node);
           });
  };
  anyStmt(loop.body, [&](const Stmt& stmt) {
    if (!stmt.target || !carried.contains(stmt.target)) {
      return std::ranges::any_of(stmt.operands, isRead) ||
             std::ranges::any_of(stmt.indices, isRead);
    }
    const auto update = updateOf(stmt);
    if (update && combines.emplace(stmt.target, update->combine).first->second == update->combine) {
      return isRead(update->operand);
    }
    culprit = stmt.target;
    return true;
  });
  if (culprit) return obstacleAbout(Remark::CarriedValue, culprit.name());
  for (const Expr variable : assigned) {
    const Combine combine = combines.at(variable);
    const bool mayReorder = combine == Combine::Add ? loop.reorder : loop.isOverItems();
    if (dependsOnOrder(combine, variable.type()) && !mayReorder) {
      return obstacleAbout(combine == Combine::Add ? Remark::OrderedSum : Remark::OrderedProduct,
                           variable.name());
    }
    facts.reducers.push_back({variable, combine});
  }
  return {};
}

/// True if the updates that one item makes may come in any order.
bool commuteWithEachOther(const Workspace& work, const std::vector<const Stmt*>& accesses) {
  const Combine combine = accesses[0]->combine;
  const bool mayReorder = combine == Combine::Add && !work.request.kernel.attributes.strict;
  if (dependsOnOrder(combine, work[accesses[0]->array].type) && !mayReorder) return false;
  return std::ranges::all_of(accesses, [&](const Stmt* access) {
    const bool isShared = access->kind == StmtKind::Accumulate
                              ? access->contends
                              : access->isAtomic() && access->results.empty();
    return isShared && access->combine == combine && combine <= Combine::Xor;
  });
}

Obstacle memoryObstacle(Workspace& work, const Stmt& loop) {
  std::set<ArrayId> written = arraysWritten(loop.body);
  std::map<ArrayId, std::vector<const Stmt*>> accesses;
  forEachStmt(loop.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Allocate) written.erase(stmt.array);
    if (stmt.isAccess()) accesses[stmt.array].push_back(&stmt);
  });
  const ExprSet changing = declaredIn(loop.body);
  for (const ArrayId array : written) {
    const bool isFree = work[array].space != Space::Local &&
                        (commuteWithEachOther(work, accesses[array]) ||
                         areSeparate(work, accesses[array], loop.results[0], changing));
    if (!isFree) return obstacleAbout(Remark::SharedElement, work[array].name);
  }
  return {};
}

void spread(const Block& block, bool isControlled, ExprSet& varying) {
  for (const Stmt& stmt : block) {
    bool varies = stmt.isAtomic();
    forEachUse(stmt, [&](Expr use) { varies = varies || mentionsAny(use, varying); });
    if (varies || isControlled) {
      varying.insert(stmt.results.begin(), stmt.results.end());
      if (stmt.target) varying.insert(stmt.target);
    }
    const bool branches = varies || stmt.kind == StmtKind::Scope || stmt.kind == StmtKind::Loop;
    spread(stmt.body, isControlled || branches, varying);
    spread(stmt.otherwise, isControlled || branches, varying);
  }
}

}  // namespace

std::optional<Update> updateOf(const Stmt& assign) {
  const Expr target = assign.target, value = assign.operands[0];
  if (value.op() == Op::Complex) {
    const auto real = peel(value[0], unary(Op::Real, target), target);
    const auto imag = peel(value[1], unary(Op::Imag, target), target);
    if (!real || !imag || real->combine != Combine::Add || imag->combine != Combine::Add) return {};
    return Update{Combine::Add, binary(Op::Complex, real->operand, imag->operand)};
  }
  if (value.op() == Op::Convert && isInteger(value.type()) && isInteger(value[0].type())) {
    // Wrapping commutes with every operation but the minimum and maximum.
    const auto wide = peel(value[0], convert(target, value[0].type()), target);
    if (!wide || wide->combine == Combine::Min || wide->combine == Combine::Max) return {};
    if (sizeOf(value[0].type()) < sizeOf(target.type())) return std::nullopt;
    return Update{wide->combine, convert(wide->operand, target.type())};
  }
  return peel(value, target, target);
}

Stmt makeUpdate(Expr target, Combine combine, Expr operand) {
  return makeAssign(target, combined(combine, target, operand));
}

LoopFacts examineLoop(Workspace& work, const Stmt& loop) {
  LoopFacts facts;
  facts.obstacle = variableObstacle(loop, facts);
  if (!facts.isParallel() || loop.isOverItems()) return facts;
  if (leavesEarly(loop)) return {Remark{Remark::EndsEarly}};
  if (contains(loop.body, StmtKind::Print)) return {Remark{Remark::Prints}};
  facts.obstacle = memoryObstacle(work, loop);
  return facts;
}

bool leavesEarly(const Stmt& loop) {
  std::set<int> inside{0};
  return anyStmt(loop, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Scope) inside.insert(stmt.label);
    return !inside.contains(stmt.label);
  });
}

Expr tripsOf(Workspace& work, const Stmt& loop) {
  const Expr begin = loop.operands[0], end = loop.operands[1];
  if (begin.is(0) && (loop.isOverItems() || end.op() == Op::Size)) return end;
  const Expr difference = work.algebra.canonical(end - begin);
  return work.chunkLengths.contains(difference) ? difference : max(end, begin) - begin;
}

ExprSet declaredIn(const Block& block) {
  ExprSet declared;
  forEachStmt(block, [&](const Stmt& stmt) {
    declared.insert(stmt.results.begin(), stmt.results.end());
    if (stmt.target) declared.insert(stmt.target);
  });
  return declared;
}

ExprSet dependents(const Block& block, ExprSet seeds) {
  std::size_t before = 0;
  do {
    before = seeds.size();
    spread(block, false, seeds);
  } while (seeds.size() != before);
  return seeds;
}

std::set<ArrayId> arraysWritten(const Block& block) {
  std::set<ArrayId> arrays;
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.isWrite()) arrays.insert(stmt.array);
  });
  return arrays;
}

std::set<ArrayId> arraysLoaded(const Block& block) {
  std::set<ArrayId> arrays;
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.isAccess() && !stmt.results.empty()) arrays.insert(stmt.array);
  });
  return arrays;
}

bool contains(const Block& block, StmtKind kind) {
  return anyStmt(block, [&](const Stmt& stmt) { return stmt.kind == kind; });
}

bool hasEffects(const Stmt& stmt) {
  return anyStmt(stmt, [](const Stmt& s) { return s.isWrite() || s.kind == StmtKind::Print; });
}

bool hasEffects(const Block& block) {
  return std::ranges::any_of(block, [](const Stmt& stmt) { return hasEffects(stmt); });
}

Expr soleVariable(Workspace& work, Expr index, const ExprSet& variables, const ExprSet& changing) {
  Expr found;
  const bool isMixed = anyNode(work.algebra.canonical(index), [&](Expr node) {
    if (!variables.contains(node)) return changing.contains(node);
    return static_cast<bool>(std::exchange(found, node));
  });
  if (isMixed || !found) return {};
  const Expr stride = work.algebra.strideOf(index, found);
  // An even stride could wrap round to the same index only after 2^40 steps or more.
  const auto step = stride ? stride.integer() : std::nullopt;
  return step && *step != 0 && *step > -(1 << 20) && *step < (1 << 20) ? found : Expr();
}

bool areSeparate(Workspace& work, const std::vector<const Stmt*>& accesses, Expr counter,
                 const ExprSet& changing) {
  for (std::size_t dim = 0; dim < accesses[0]->indices.size(); ++dim) {
    const Expr index = accesses[0]->indices[dim];
    const auto agrees = [&](const Stmt* access) { return access->indices[dim] == index; };
    if (std::ranges::all_of(accesses, agrees) && soleVariable(work, index, {counter}, changing)) {
      return true;
    }
  }
  return false;
}

bool hasBoundFromData(const Workspace& work, const Stmt& stmt) {
  const auto liesOnDevice = [&](Expr bound) { return needsFetch(work.request, bound); };
  return isRagged(stmt) ||
         (stmt.kind == StmtKind::For && std::ranges::any_of(stmt.operands, liesOnDevice));
}

bool isIrregular(const Stmt& stmt) {
  return stmt.kind == StmtKind::Loop || stmt.kind == StmtKind::Scope ||
         (stmt.kind == StmtKind::Atomic && !stmt.results.empty());
}

bool isJammable(const Block& block) {
  return !anyStmt(block, [](const Stmt& stmt) {
    return isIrregular(stmt) || stmt.kind == StmtKind::Allocate || stmt.kind == StmtKind::Print;
  });
}

}  // namespace ndk::middle
