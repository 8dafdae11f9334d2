#include "compiler/ir/local_sums.h"

#include <algorithm>
#include <map>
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

class SumFinder {
 public:
  SumFinder(const Stmt& loop, const std::vector<Array>& arrays) : arrays_(arrays) {
    forEachStmt(loop.body, [&](const Stmt& stmt) { visit(stmt); });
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
  void visit(const Stmt& stmt) {
    const bool isLocal = stmt.array != ArrayId::None &&
                         arrays_[static_cast<std::size_t>(stmt.array)].space == Space::Local;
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
    } else if (isLocal) {
      usedArrays_.insert(stmt.array);
    }
  }

  std::optional<LocalSum> asSum(const Stmt& stmt) const {
    const Expr old = stmt.kind == StmtKind::Store ? loadedFor(stmt) : stmt.target;
    if (!old || !isFloat(partOf(old.type()))) return std::nullopt;
    for (const Combine combine : {Combine::Add, Combine::Mul}) {
      if (SumMatcher(old, combine).matches(stmt.operands[0])) return LocalSum{&stmt, old, combine};
    }
    return std::nullopt;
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
  std::vector<LocalSum> sums_;
  std::unordered_map<Expr, const Stmt*> loads_;  ///< From local arrays, by their results.
  ExprSet used_;                                 ///< Other than by their own sums.
  std::set<ArrayId> usedArrays_;
};

/// The new value of a sum, computed from `wide` in place of `old`, and in the type of `wide`.
Expr recomputed(Expr value, Expr old, Expr wide) {
  if (value == old) return wide;
  if (!mentions(value, old)) return convert(value, partOf(wide.type()));
  const auto operand = [&](std::size_t k) { return recomputed(value[k], old, wide); };
  switch (value.op()) {
    case Op::Convert: return operand(0);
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
    for (const auto& [id, type] : arrayTypes_) arrays_[static_cast<std::size_t>(id)].type = type;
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
    if (array != arrayTypes_.end() && stmt.kind == StmtKind::Load) {
      const Expr narrow = stmt.results[0];
      stmt.results[0] = context_.variable(narrow.name(), array->second);
      add(narrow, stmt.results[0]);
    } else if (array != arrayTypes_.end() && stmt.kind == StmtKind::Store) {
      widenValue(stmt, array->second);
    } else if (stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Assign) {
      Expr& variable = stmt.target ? stmt.target : stmt.results[0];
      if (!wide_.contains(variable)) return;
      variable = wide_[variable];
      widenValue(stmt, variable.type());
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

std::vector<LocalSum> localSumsIn(const Stmt& loop, const std::vector<Array>& arrays) {
  return SumFinder(loop, arrays).sums();
}

void widenLocalSums(Context& context, std::vector<Array>& arrays, Block& body,
                    const SumWidening& widening) {
  SumWidener widener(context, arrays);
  forEachStmt(std::as_const(body), [&](const Stmt& stmt) {
    if (!stmt.isLoop()) return;
    for (const LocalSum& sum : localSumsIn(stmt, arrays)) {
      if (const std::optional<Type> type = widening(stmt, sum)) widener.choose(sum, *type);
    }
  });
  widener.rewrite(body);
}

}  // namespace ndk::ir
