#include "compiler/analysis/loops.h"

#include <map>
#include <unordered_map>
#include <utility>

#include "compiler/variant/device_scalars.h"

namespace ndk::middle {
namespace {

using namespace ir;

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

/// True if `loop` is a ragged axis, whose items the analysis has found to keep apart in `array`.
bool isProvedApart(const Workspace& work, const Stmt& loop, ArrayId array,
                   const std::vector<const Stmt*>& accesses) {
  const auto mayContend = [&](const Stmt* access) {
    return access->site == SiteId::None || access->isAtomic() ||
           work.facts[access->site].contendsInNest;
  };
  if (loop.site == SiteId::None ||
      static_cast<std::size_t>(array) >= work.request.kernel.arrays.size())
    return false;
  const std::optional<safety::AxisFacts>& axis = work.facts[loop.site].axis;
  return axis && axis->role == safety::AxisRole::Ragged &&
         std::ranges::none_of(accesses, mayContend);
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
                         isProvedApart(work, loop, array, accesses[array]) ||
                         areSeparate(work, accesses[array], loop.results[0], changing));
    if (!isFree) return obstacleAbout(Remark::SharedElement, work[array].name);
  }
  return {};
}

}  // namespace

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
  if (begin.is(0) && (loop.isOverItems() || isNaturalSize(end))) return end;
  const Expr difference = work.algebra.canonical(end - begin);
  return work.chunkLengths.contains(difference) ? difference : max(end, begin) - begin;
}

Expr endOf(const Stmt& loop) {
  const Expr end = loop.operands[1];
  return loop.operands[0].is(0) && end.op() == Op::Max && end[1].is(0) ? end[0] : end;
}

bool isWithin(Workspace& work, Expr size, std::int64_t limit) {
  return isSizeExpr(size) && work.assume.require(lt(-limit, size) & lt(size, limit));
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

bool areSeparate(Workspace& work, const std::vector<const Stmt*>& accesses, Expr induction,
                 const ExprSet& changing) {
  for (std::size_t dim = 0; dim < accesses[0]->indices.size(); ++dim) {
    const Expr index = accesses[0]->indices[dim];
    const auto agrees = [&](const Stmt* access) { return access->indices[dim] == index; };
    if (std::ranges::all_of(accesses, agrees) && soleVariable(work, index, {induction}, changing)) {
      return true;
    }
  }
  return false;
}

bool commuteWithEachOther(const Workspace& work, const std::vector<const Stmt*>& accesses) {
  const Combine combine = accesses[0]->combine;
  const bool mayReorder = combine == Combine::Add && !work.attributes.strict;
  if (dependsOnOrder(combine, work[accesses[0]->array].type) && !mayReorder) return false;
  return std::ranges::all_of(accesses, [&](const Stmt* access) {
    const bool isShared = access->kind == StmtKind::Accumulate
                              ? access->contends
                              : access->isAtomic() && access->results.empty();
    return isShared && access->combine == combine && combine <= Combine::Xor;
  });
}

bool areApart(Workspace& work, const Stmt& a, const Stmt& b, const ExprSet& changing) {
  for (std::size_t dim = 0; dim < a.indices.size(); ++dim) {
    const SplitIndex x = work.algebra.split(a.indices[dim]), y = work.algebra.split(b.indices[dim]);
    if (x.base == y.base && x.constant != y.constant && !mentionsAny(x.base, changing)) return true;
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

bool hasOuterEffects(const Workspace& work, const Stmt& stmt) {
  return anyStmt(stmt, [&](const Stmt& inner) {
    return inner.kind == StmtKind::Print ||
           (inner.isWrite() && work[inner.array].space != Space::Local);
  });
}

bool mayRunUnmasked(const Workspace& work, const Stmt& stmt) {
  const auto mayDiffer = [&](const Stmt& inner) {
    const bool isFixed = !inner.isAccess() || isInput(work[inner.array]) ||
                         work[inner.array].space == Space::Constant;
    return !isFixed || inner.kind == StmtKind::Assert || inner.kind == StmtKind::Print ||
           (inner.isLoop() && inner.label != 0);
  };
  return !anyStmt(
      stmt, [&](const Stmt& inner) { return isIrregular(inner) && anyStmt(inner, mayDiffer); });
}

bool isJammable(const Block& block) {
  return !anyStmt(block, [](const Stmt& stmt) {
    return isIrregular(stmt) || stmt.kind == StmtKind::Allocate || stmt.kind == StmtKind::Print;
  });
}

}  // namespace ndk::middle
