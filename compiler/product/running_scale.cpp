#include "compiler/product/running_scale.h"

#include "compiler/ir/floats.h"

#include <ranges>

#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isProductOf(Expr value, Expr a, Expr b) { return value == a * b || value == b * a; }

class Finder {
 public:
  Finder(Workspace& work, const Block& iteration)
      : work_(work), assigned_(assignedBy(makeGroup(work.context, iteration))) {}

  std::optional<RunningScale> run(const Block& iteration, Expr weight, Expr keep) {
    if (!follow(iteration, true) || !findMaximum() || !isProductOf(valueOf(keep), keep, factor_) ||
        !isTerm(valueOf(weight)))
      return std::nullopt;
    RunningScale scale{top_, work_.context.mutableVariable("check", top_.type())};
    Block add{makeAssign(weight, atTop(valueOf(weight)))};
    for (const Expr sum : assigned_) {
      if (sum == top_ || sum == weight || sum == keep) continue;
      const Expr term = termOf(sum);
      if (!term) return std::nullopt;
      scale.sums.push_back(sum);
      add.push_back(makeAssign(sum, sum + atTop(term)));
    }
    const Expr zero = work_.context.integer(0, top_.type());
    scale.raise =
        inPlace({makeAssign(top_, next_), makeAssign(scale.check, scale.check + top_ * zero)});
    scale.add = inPlace(std::move(add));
    return scale;
  }

 private:
  Expr valueOf(Expr expr) const { return substitute(expr, values_); }
  Expr atTop(Expr term) const { return substitute(term, {{next_, top_}}); }

  bool isFresh(Expr value) const {
    return !mentionsAny(value, {assigned_.begin(), assigned_.end()});
  }

  /// Finds each variable's last value from the first ones. A branch that holds all the changes
  /// only decides whether the iteration runs.
  bool follow(const Block& block, bool isLast) {
    for (const Stmt& written : block) {
      Stmt stmt = written;
      for (Expr& use : stmt.operands) use = valueOf(use);
      for (Expr& use : stmt.indices) use = valueOf(use);
      if (stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Assign) {
        values_[stmt.target ? stmt.target : stmt.results[0]] = stmt.operands[0];
      } else if (stmt.kind == StmtKind::Load) {
        if (usesAny(stmt, {assigned_.begin(), assigned_.end()})) return false;
        levels_.back().loads.push_back(std::move(stmt));
      } else if (!followBranch(stmt, isLast && &written == &block.back())) {
        return false;
      }
    }
    return true;
  }

  bool followBranch(const Stmt& stmt, bool isLast) {
    if (stmt.kind != StmtKind::If || !stmt.otherwise.empty()) return false;
    const auto isUnchanged = [&](Expr variable) { return valueOf(variable) == variable; };
    if (!stmt.operands[0].is(1)) {
      if (!isLast || !isFresh(stmt.operands[0]) || !std::ranges::all_of(assigned_, isUnchanged))
        return false;
      levels_.push_back({stmt.operands[0]});
    }
    return follow(stmt.body, isLast);
  }

  bool findMaximum() {
    for (const Expr variable : assigned_) {
      const Expr next = valueOf(variable);
      const bool isMaximum =
          next.op() == Op::Max || (next.op() == Op::Math && next.function() == MathFunction::Fmax);
      if (!isMaximum || !isFloat(next.type()) || isHalf(next.type())) continue;
      if ((next[0] != variable || !isFresh(next[1])) && (next[1] != variable || !isFresh(next[0])))
        continue;
      top_ = variable;
      next_ = next;
      factor_ = call(MathFunction::Exp, top_ - next_);
      return true;
    }
    return false;
  }

  /// True if `value` depends on the maximum only by the factor `exp(-next)`.
  bool isTerm(Expr value) const {
    switch (value.op()) {
      case Op::Math:
        return value.function() == MathFunction::Exp && value[0].op() == Op::Sub &&
               value[0][1] == next_ && isFresh(value[0][0]);
      case Op::Mul:
        return isFresh(value[0]) ? isTerm(value[1]) : isFresh(value[1]) && isTerm(value[0]);
      case Op::Div: return isFresh(value[1]) && isTerm(value[0]);
      case Op::Select: return isFresh(value[0]) && isTerm(value[1]) && isTerm(value[2]);
      default: return value == work_.context.integer(0, value.type());
    }
  }

  /// What is added to the rescaled `sum`; or null.
  Expr termOf(Expr sum) const {
    const Expr value = valueOf(sum);
    if (value.op() != Op::Add || sum.type() != top_.type()) return {};
    for (const int k : {0, 1}) {
      if (isProductOf(value[k], sum, factor_) && isTerm(value[1 - k])) return value[1 - k];
    }
    return {};
  }

  /// `code` under the iteration's conditions, and after its loads.
  Block inPlace(Block code) const {
    for (const Level& level : levels_ | std::views::reverse) {
      code.insert(code.begin(), level.loads.begin(), level.loads.end());
      if (level.condition) code = {makeIf(level.condition, std::move(code))};
    }
    return code;
  }

  struct Level {
    Expr condition;
    Block loads;
  };

  Workspace& work_;
  std::vector<Expr> assigned_;
  std::vector<Level> levels_{1};
  ExprMap values_;
  Expr top_, next_, factor_;
};

}  // namespace

Expr RunningScale::factorSince(Expr before) const {
  const Expr one = top.context().integer(1, top.type());
  return select(eq(before, top), one, call(MathFunction::Exp, before - top)) + check;
}

std::optional<RunningScale> findRunningScale(Workspace& work, const Block& iteration, Expr weight,
                                             Expr keep) {
  return Finder(work, iteration).run(iteration, weight, keep);
}

}  // namespace ndk::middle
