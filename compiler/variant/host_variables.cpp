#include "compiler/variant/host_variables.h"

#include "compiler/ir/queries.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Stands in for a variable of which nothing is known.
constexpr std::int64_t kTypicalValue = 1024;

Expr both(Op op, Expr a, Expr b) { return a && b ? binary(op, a, b) : Expr(); }

class Bounder {
 public:
  explicit Bounder(const VariableRanges& ranges) : known_(ranges) {}

  VariableRange of(Expr expr) {
    if (const auto found = known_.find(expr); found != known_.end()) return found->second;
    const VariableRange range = usesHostVariable(expr) ? combine(expr) : VariableRange{expr, expr};
    return known_[expr] = range;
  }

  Expr implying(Expr condition) {
    if (!usesHostVariable(condition)) return condition;
    const Op op = condition.op();
    if (op == Op::And || op == Op::Or)
      return binary(op, implying(condition[0]), implying(condition[1]));
    const bool compares = (op == Op::Lt || op == Op::Le) && condition[0].type() == Type::Int64;
    const Expr enough = compares ? both(op, of(condition[0]).most, of(condition[1]).least) : Expr();
    return enough ? enough : condition.context().boolean(false);
  }

 private:
  VariableRange combine(Expr expr) {
    if (expr.type() != Type::Int64 || expr.operands().size() < 2) {
      const VariableRange negated = expr.op() == Op::Neg ? of(expr[0]) : VariableRange{};
      return {negated.most ? -negated.most : Expr(), negated.least ? -negated.least : Expr()};
    }
    const VariableRange a = of(expr.operands().end()[-2]), b = of(expr.operands().back());
    switch (expr.op()) {
      case Op::Add: return {both(Op::Add, a.least, b.least), both(Op::Add, a.most, b.most)};
      case Op::Sub: return {both(Op::Sub, a.least, b.most), both(Op::Sub, a.most, b.least)};
      case Op::Min: return {both(Op::Min, a.least, b.least), either(Op::Min, a.most, b.most)};
      case Op::Max: return {either(Op::Max, a.least, b.least), both(Op::Max, a.most, b.most)};
      case Op::Select: return {both(Op::Min, a.least, b.least), both(Op::Max, a.most, b.most)};
      case Op::Mul: return {corner(Op::Min, a, b), corner(Op::Max, a, b)};
      case Op::Div:
      case Op::FloorDiv:
        if (expr[1].integer().value_or(0) <= 0) {
          if (!a.least || !a.most) return {};
          const Expr magnitude = max(a.most, -a.least);
          return {-magnitude, magnitude};
        }
        return {both(expr.op(), a.least, expr[1]), both(expr.op(), a.most, expr[1])};
      default: return {};
    }
  }

  static Expr either(Op op, Expr a, Expr b) { return a && b ? binary(op, a, b) : a ? a : b; }

  static Expr corner(Op pick, const VariableRange& a, const VariableRange& b) {
    const auto along = [&](Expr factor) {
      return both(pick, both(Op::Mul, factor, b.least), both(Op::Mul, factor, b.most));
    };
    return both(pick, along(a.least), along(a.most));
  }

  VariableRanges known_;
};

}  // namespace

bool usesHostVariable(Expr expr) { return anyNode(expr, isHostVariable); }

VariableRange rangeOverLaunches(const VariableRanges& ranges, Expr size) {
  return Bounder(ranges).of(size);
}

Expr atEveryLaunch(const VariableRanges& ranges, Expr condition) {
  return Bounder(ranges).implying(condition);
}

Expr atTypicalLaunch(const VariableRanges& ranges, Expr expr) {
  return Rewriter([&](Expr node) {
    if (!isHostVariable(node)) return node;
    const auto found = ranges.find(node);
    const Expr sum =
        found != ranges.end() ? both(Op::Add, found->second.least, found->second.most) : Expr();
    return sum ? sum / 2 : node.context().integer(kTypicalValue);
  })(expr);
}

}  // namespace ndk::middle
