#include "compiler/ir/local_sums.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "compiler/ir/traverse.h"

namespace ndk::ir {
namespace {

/// Tests whether a value is `old` combined with terms that do not depend on it.
class SumMatcher {
 public:
  SumMatcher(Expr old, Combine combine) : old_(old), adds_(combine == Combine::Add) {}

  bool matches(Expr value) const {
    if (value == old_) return true;
    if (value.op() == Op::Select)
      return !mentions(value[0], old_) && matches(value[1]) && matches(value[2]);
    if (value.op() != Op::Complex) return !isComplex(value.type()) && isRounded(value, old_);
    return adds_ && isRounded(value[0], unary(Op::Real, old_)) &&
           isRounded(value[1], unary(Op::Imag, old_));
  }

 private:
  bool isRounded(Expr value, Expr start) const {
    return buildsOn(value.op() == Op::Convert ? value[0] : value, start);
  }

  bool buildsOn(Expr value, Expr start) const {
    if (value == start) return true;
    const auto through = [&](std::size_t k) {
      const auto readsOld = [&](Expr operand) { return mentions(operand, old_); };
      return std::ranges::count_if(value.operands(), readsOld) == 1 && buildsOn(value[k], start);
    };
    switch (value.op()) {
      case Op::Convert:
        return value[0] == start && isFloat(value.type()) &&
               sizeOf(value.type()) > sizeOf(start.type());
      case Op::Add: return adds_ && (through(0) || through(1));
      case Op::Sub: return adds_ && through(0);
      case Op::Mul: return !adds_ && (through(0) || through(1));
      case Op::Math: return adds_ && value.function() == MathFunction::Fma && through(2);
      default: return false;
    }
  }

  Expr old_;
  bool adds_;
};

std::optional<Combine> combineOfSum(Expr old, Expr value) {
  if (!old || !isFloat(partOf(old.type()))) return std::nullopt;
  for (const Combine combine : {Combine::Add, Combine::Mul}) {
    if (SumMatcher(old, combine).matches(value)) return combine;
  }
  return std::nullopt;
}

bool isExtremumWith(Expr old, Expr value) {
  const bool skipsNan = value.op() == Op::Math && (value.function() == MathFunction::Fmin ||
                                                   value.function() == MathFunction::Fmax);
  return (value.op() == Op::Min || value.op() == Op::Max || skipsNan) &&
         std::ranges::count(value.operands(), old) == 1;
}

class SumGatherer {
 public:
  explicit SumGatherer(const Block& body) {
    ExprSet seen;
    forEachStmt(body, [&](const Stmt& stmt) {
      forEachUse(stmt, [&](Expr use) {
        ++uses_[use];
        forEachNode(use, seen, [&](Expr node) {
          for (const Expr operand : node.operands()) ++uses_[operand];
        });
      });
    });
  }

  void run(Block& block) {
    // The values of the `Let`s that depend on variables which have not changed since.
    ExprMap steps;
    for (Stmt& stmt : block) {
      if (stmt.kind == StmtKind::Let && isStep(stmt, steps)) {
        steps[stmt.results[0]] = stmt.operands[0];
      } else if (stmt.target && !steps.empty()) {
        const Expr whole = expanded(stmt.operands[0], stmt.target, steps, kMostSteps);
        if (combineOfSum(stmt.target, whole) || isExtremumWith(stmt.target, whole))
          stmt.operands[0] = whole;
      }
      for (const Expr changed : steps.empty() ? std::vector<Expr>() : assignedBy(stmt))
        std::erase_if(steps, [&](const auto& step) { return mentions(step.second, changed); });
      run(stmt.body);
      run(stmt.otherwise);
    }
  }

 private:
  static constexpr int kMostSteps = 4;

  bool isStep(const Stmt& let, const ExprMap& steps) {
    const Expr name = let.results[0], value = let.operands[0];
    if (name.isMutable() || !isFloat(partOf(name.type()))) return false;
    return (uses_[name] == 1 || value.op() == Op::Variable) &&
           (value.isMutable() || anyNode(value, [&](Expr node) { return steps.contains(node); }));
  }

  /// `value`, with the steps by which it depends on `variable` written out.
  static Expr expanded(Expr value, Expr variable, const ExprMap& steps, int depth) {
    if (depth == 0) return value;
    return Rewriter([&](Expr node) {
      const auto step = steps.find(node);
      if (step == steps.end()) return node;
      const Expr inner = expanded(step->second, variable, steps, depth - 1);
      return mentions(inner, variable) ? inner : node;
    })(value);
  }

  std::unordered_map<Expr, int> uses_;
};

class SumFinder {
 public:
  SumFinder(const Stmt& loop, const std::vector<Array>& arrays)
      : arrays_(arrays), exits_(exitsFrom(loop)) {
    visit(loop.body);
  }

  std::vector<LocalSum> sums() {
    for (const auto& [result, load] : loads_) {
      if (used_.contains(result)) usedArrays_.insert(load->array);
    }
    std::erase_if(sums_, [&](const LocalSum& sum) {
      return used_.contains(sum.old) || usedArrays_.contains(sum.update->array);
    });
    return std::move(sums_);
  }

 private:
  void visit(const Block& block) {
    auto wayOut = block.end();
    if (!block.empty() && block.back().kind == StmtKind::Exit &&
        exits_.contains(block.back().label)) {
      for (--wayOut; wayOut != block.begin() && onlyReads(*(wayOut - 1));) --wayOut;
    }
    for (const Stmt& stmt : std::ranges::subrange(block.begin(), wayOut)) {
      visit(stmt);
      visit(stmt.body);
      visit(stmt.otherwise);
    }
  }

  /// True if `stmt` goes on to the next, and can change no sum.
  bool onlyReads(const Stmt& stmt) const {
    return !anyStmt(stmt, [&](const Stmt& inner) {
      const bool setsFloat = inner.target && isFloat(partOf(inner.target.type()));
      return inner.kind == StmtKind::Exit || setsFloat || (inner.isWrite() && isLocalArray(inner));
    });
  }

  bool isLocalArray(const Stmt& stmt) const {
    return stmt.array != ArrayId::None &&
           arrays_[static_cast<std::size_t>(stmt.array)].space == Space::Local;
  }

  void visit(const Stmt& stmt) {
    const bool isLocal = isLocalArray(stmt);
    const std::optional<LocalSum> sum = stmt.target || isLocal ? asSum(stmt) : std::nullopt;
    if (sum) {
      sums_.push_back(*sum);
      ExprSet seen;
      forEachNode(stmt.operands[0], seen, [&](Expr node) {
        if (node.op() == Op::Variable && node != sum->old) used_.insert(node);
      });
      return;
    }
    forEachUse(stmt, [&](Expr use) { forEachNode(use, used_, [](Expr) {}); });
    if (stmt.target) used_.insert(stmt.target);
    if (stmt.kind == StmtKind::Let && stmt.results[0].isMutable()) used_.insert(stmt.results[0]);
    if (isLocal && stmt.kind == StmtKind::Load && stmt.results.size() == 1) {
      loads_[stmt.results[0]] = &stmt;
    } else if (isLocal && (stmt.kind != StmtKind::Accumulate || stmt.combine != Combine::Add)) {
      usedArrays_.insert(stmt.array);
    }
  }

  std::optional<LocalSum> asSum(const Stmt& stmt) const {
    const Expr old = stmt.kind == StmtKind::Store ? loadedFor(stmt) : stmt.target;
    const std::optional<Combine> combine = combineOfSum(old, old ? stmt.operands[0] : Expr());
    return combine ? std::optional(LocalSum{&stmt, old, *combine}) : std::nullopt;
  }

  /// The earlier load of its own element that `store` uses, or null.
  Expr loadedFor(const Stmt& store) const {
    Expr old;
    anyNode(store.operands[0], [&](Expr node) {
      const auto found = loads_.find(node);
      const bool isOwn = found != loads_.end() && found->second->array == store.array &&
                         found->second->indices == store.indices;
      if (isOwn) old = node;
      return isOwn;
    });
    return old;
  }

  const std::vector<Array>& arrays_;
  std::set<int> exits_;
  std::vector<LocalSum> sums_;
  std::unordered_map<Expr, const Stmt*> loads_;  ///< From local arrays, by their results.
  ExprSet used_;                                 ///< Other than by their own sums.
  std::set<ArrayId> usedArrays_;
};

/// The new value of a sum, computed from `wide` in place of `old`, and nowhere with less precision.
Expr recomputed(Expr value, Expr old, Expr wide) {
  if (value == old) return wide;
  const Type type = value.type() == Type::Float64 ? Type::Float64 : partOf(wide.type());
  if (!mentions(value, old)) return convert(value, type);
  const auto operand = [&](std::size_t k) { return recomputed(value[k], old, wide); };
  switch (value.op()) {
    case Op::Convert: return convert(operand(0), type);
    case Op::Real:
    case Op::Imag: return unary(value.op(), operand(0));
    case Op::Select: return select(value[0], operand(1), operand(2));
    case Op::Math: return math(value.function(), std::array{operand(0), operand(1), operand(2)});
    default: return binary(value.op(), operand(0), operand(1));
  }
}

class SumWidener {
 public:
  SumWidener(Context& context, std::vector<Array>& arrays) : context_(context), arrays_(arrays) {}

  void choose(const LocalSum& sum, Type type) {
    olds_[sum.update] = sum.old;
    if (sum.update->kind == StmtKind::Store) {
      arrayTypes_[sum.update->array] = type;
    } else if (!wide_.contains(sum.old)) {
      add(sum.old, context_.mutableVariable(sum.old.name(), type));
    }
  }

  void rewrite(Block& body) {
    if (olds_.empty()) return;
    for (const auto& [id, type] : arrayTypes_) {
      Array& array = arrays_[static_cast<std::size_t>(id)];
      array.type = type;
      if (array.outside) array.outside = convert(array.outside, type);
    }
    forEachStmt(body, [&](Stmt& stmt) { widenWrite(stmt); });
    substitute(body, rounded_);
  }

 private:
  void add(Expr narrow, Expr wide) {
    wide_[narrow] = wide;
    rounded_[narrow] = convert(wide, narrow.type());
  }

  void widenWrite(Stmt& stmt) {
    const auto array = arrayTypes_.find(stmt.array);
    if (array != arrayTypes_.end() && stmt.kind == StmtKind::Store) {
      widenValue(stmt, array->second);
    } else if (array != arrayTypes_.end() && stmt.isAccess()) {
      widenAccess(stmt, array->second);
    } else if (stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Assign) {
      Expr& variable = stmt.target ? stmt.target : stmt.results[0];
      if (!wide_.contains(variable)) return;
      variable = wide_[variable];
      widenValue(stmt, variable.type());
    }
  }

  void widenAccess(Stmt& access, Type type) {
    for (Expr& operand : access.operands) {
      if (sizeOf(operand.type()) < sizeOf(type)) operand = convert(operand, type);
    }
    for (Expr& result : access.results) {
      const Expr narrow = std::exchange(result, context_.variable(result.name(), type));
      add(narrow, result);
    }
  }

  void widenValue(Stmt& stmt, Type type) {
    Expr& value = stmt.operands[0];
    const auto old = olds_.find(&stmt);
    value = old == olds_.end() ? convert(value, type)
                               : recomputed(value, old->second, wide_.at(old->second));
  }

  Context& context_;
  std::vector<Array>& arrays_;
  std::unordered_map<const Stmt*, Expr> olds_;  ///< Of the chosen updates.
  std::map<ArrayId, Type> arrayTypes_;
  ExprMap wide_;
  ExprMap rounded_;  ///< What reading each widened value gives.
};

}  // namespace

void gatherLocalSums(Block& body) {
  for (Stmt& stmt : body) {
    stmt.isLoop() ? SumGatherer(stmt.body).run(stmt.body) : gatherLocalSums(stmt.body);
    gatherLocalSums(stmt.otherwise);
  }
}

std::vector<LocalSum> localSumsIn(const Stmt& loop, const std::vector<Array>& arrays) {
  return SumFinder(loop, arrays).sums();
}

void widenLocalSums(Context& context, std::vector<Array>& arrays, Block& body,
                    const SumWidening& widening) {
  SumWidener widener(context, arrays);
  // `atomicCAS` compares an element's bits, and a user's operator takes its declared type.
  std::set<ArrayId> kept;
  forEachStmt(std::as_const(body), [&](const Stmt& stmt) {
    if (stmt.isAccess() &&
        (stmt.combine == Combine::CompareExchange || stmt.combine == Combine::User))
      kept.insert(stmt.array);
  });
  forEachStmt(std::as_const(body), [&](const Stmt& stmt) {
    if (!stmt.isLoop()) return;
    for (const LocalSum& sum : localSumsIn(stmt, arrays)) {
      if (kept.contains(sum.update->array)) continue;
      if (const std::optional<Type> type = widening(stmt, sum)) widener.choose(sum, *type);
    }
  });
  widener.rewrite(body);
}

}  // namespace ndk::ir
