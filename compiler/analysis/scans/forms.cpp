#include "compiler/analysis/scans/forms.h"

#include <algorithm>

#include "compiler/analysis/reducers.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The real or the imaginary `part` of `z`, taken inside any choice or conversion.
Expr partWithin(Op part, Expr z) {
  if (z.op() == Op::Select) return select(z[0], partWithin(part, z[1]), partWithin(part, z[2]));
  return unary(part, z);
}

/// A new value and an old one, as one real expression each, or for a complex variable as two.
struct Parts {
  Parts(const VariableTrace::Assignment& step) : values{step.value}, olds{step.before} {
    if (!isComplex(step.before.type())) return;
    Rewriter split([](Expr node) {
      return node.op() == Op::Real || node.op() == Op::Imag ? partWithin(node.op(), node[0]) : node;
    });
    values = {split(unary(Op::Real, step.value)), split(unary(Op::Imag, step.value))};
    olds = {unary(Op::Real, step.before), unary(Op::Imag, step.before)};
  }
  std::vector<Expr> values;
  std::vector<Expr> olds;
};

/// True if converting on the way from the old value to the new loses none of the variable's bits.
bool isLossless(Expr conversion, Type own) {
  const Type to = conversion.type(), from = conversion[0].type();
  const bool staysInKind = isInteger(own) ? isInteger(to) && isInteger(from)
                                          : isFloat(own) && isFloat(to) && isFloat(from);
  return staysInKind && sizeOf(to) >= sizeOf(own) && (to == own || !isHalf(to));
}

bool isFma(Expr node) { return node.op() == Op::Math && node.function() == MathFunction::Fma; }

class FoldReader {
 public:
  FoldReader(const VariableTrace& trace, Expr old, std::optional<Combine>& combine)
      : trace_(trace), old_(old), combine_(combine) {}

  bool accepts(Expr node) {
    if (node == old_ || !trace_.depends(node) || !seen_.insert(node).second) return true;
    if (node.op() == Op::Select)
      return !trace_.depends(node[0]) && accepts(node[1]) && accepts(node[2]);
    if (node.op() == Op::Convert) return isLossless(node, old_.type()) && accepts(node[0]);
    if (node.op() == Op::Not) return uses(Combine::Xor) && accepts(node[0]);
    if (isFma(node))
      return !trace_.depends(node[0] * node[1]) && uses(Combine::Add) && accepts(node[2]);
    const bool toggles = node.op() == Op::Ne && node[0].type() == Type::Bool;
    const std::optional<Combine> own = toggles ? Combine::Xor : combineOf(node);
    if (!own || !uses(*own)) return false;
    // An integer wraps on its way back to its own type, which an extremum does not survive.
    const bool picks = *own == Combine::Min || *own == Combine::Max;
    if (picks && isInteger(node.type()) && node.type() != old_.type()) return false;
    if (!trace_.depends(node[1])) return accepts(node[0]);
    return node.op() != Op::Sub && !trace_.depends(node[0]) && accepts(node[1]);
  }

 private:
  bool uses(Combine combine) { return (combine_ = combine_.value_or(combine)) == combine; }

  const VariableTrace& trace_;
  Expr old_;
  std::optional<Combine>& combine_;
  ExprSet seen_;
};

/// Differentiates with respect to `old`, one of `olds`. Null stands for a slope of 0.
class SlopeReader {
 public:
  SlopeReader(const VariableTrace& trace, const std::vector<Expr>& olds, Expr old)
      : trace_(trace),
        olds_(olds),
        old_(old),
        type_(factorTypeOf(old.type())),
        one_(old.context().integer(1, type_)) {}

  Expr slopeOf(Expr node) {
    if (std::ranges::count(olds_, node) != 0) return node == old_ ? one_ : Expr();
    if (!trace_.depends(node)) return {};
    if (const auto found = slopes_.find(node); found != slopes_.end()) return found->second;
    const Expr slope = slopeOfOperation(node);
    return slopes_[node] = slope;
  }

  bool isLinear = true;

 private:
  Expr slopeOfOperation(Expr node) {
    if (isFma(node)) return sum(product(node[0], node[1]), slopeOf(node[2]));
    switch (node.op()) {
      case Op::Add: return sum(slopeOf(node[0]), slopeOf(node[1]));
      case Op::Sub: return sum(slopeOf(node[0]), negated(slopeOf(node[1])));
      case Op::Neg: return negated(slopeOf(node[0]));
      case Op::Mul: return product(node[0], node[1]);
      case Op::Shl: return shift(node[0], node[1]);
      case Op::Div:
        isLinear &= isFloat(node.type()) && !trace_.depends(node[1]);
        return slopeOf(node[0]) ? slopeOf(node[0]) / convert(node[1], type_) : Expr();
      case Op::Convert: isLinear &= isLossless(node, old_.type()); return slopeOf(node[0]);
      case Op::Select: return choice(node);
      default: isLinear = false; return {};
    }
  }

  static Expr sum(Expr a, Expr b) { return a && b ? a + b : a ? a : b; }
  static Expr negated(Expr a) { return a ? -a : a; }

  Expr product(Expr a, Expr b) {
    if (trace_.depends(b)) std::swap(a, b);
    isLinear &= !trace_.depends(b);
    const Expr slope = slopeOf(a);
    return !slope ? slope : slope == one_ ? convert(b, type_) : slope * convert(b, type_);
  }

  Expr shift(Expr value, Expr count) {
    isLinear &= !trace_.depends(count);
    if (!isLinear) return {};
    return product(value, binary(Op::Shl, value.context().integer(1, value.type()), count));
  }

  Expr choice(Expr node) {
    isLinear &= !trace_.depends(node[0]);
    const Expr a = slopeOf(node[1]), b = slopeOf(node[2]), zero = node.context().integer(0, type_);
    return a || b ? select(node[0], a ? a : zero, b ? b : zero) : Expr();
  }

  const VariableTrace& trace_;
  const std::vector<Expr>& olds_;
  Expr old_;
  Type type_;
  Expr one_;
  ExprMap slopes_;
};

/// True if `a` is `-b` as written. Null is 0.
bool areOpposite(Expr a, Expr b) {
  if (!a || !b) return a == b;
  if (a.op() == Op::Select && b.op() == Op::Select && a[0] == b[0])
    return areOpposite(a[1], b[1]) && areOpposite(a[2], b[2]);
  return a == -b || b == -a || eq(a, -b).is(1);
}

Expr keeps(const VariableTrace& trace, Expr node, ExprMap& known) {
  if (!trace.depends(node) || node.operands().empty())
    return node.context().boolean(trace.depends(node));
  if (const auto found = known.find(node); found != known.end()) return found->second;
  Expr any = node.context().boolean(false);
  if (node.op() == Op::Select) {
    any = select(node[0], keeps(trace, node[1], known), keeps(trace, node[2], known));
  } else {
    for (const Expr operand : node.operands()) any = any | keeps(trace, operand, known);
  }
  return known[node] = any;
}

Expr keeps(const VariableTrace& trace, Expr node) {
  ExprMap known;
  return keeps(trace, node, known);
}

}  // namespace

Expr keepsOldValue(const VariableTrace& trace, const VariableTrace::Assignment& step) {
  const Parts parts(step);
  const Expr first = keeps(trace, parts.values.front());
  return first == keeps(trace, parts.values.back()) ? first : Expr();
}

bool isFold(const VariableTrace& trace, const VariableTrace::Assignment& step,
            std::optional<Combine>& combine) {
  const Parts parts(step);
  for (std::size_t k = 0; k < parts.values.size(); ++k) {
    if (!FoldReader(trace, parts.olds[k], combine).accepts(parts.values[k])) return false;
  }
  return parts.values.size() == 1 || combine.value_or(Combine::Add) == Combine::Add;
}

Expr factorOf(const VariableTrace& trace, const VariableTrace::Assignment& step) {
  if (step.before.type() == Type::Bool) return {};
  const Parts parts(step);
  std::vector<Expr> slopes;
  for (const Expr old : parts.olds) {
    SlopeReader reader(trace, parts.olds, old);
    for (const Expr value : parts.values) slopes.push_back(reader.slopeOf(value));
    if (!reader.isLinear) return {};
  }
  const auto orZero = [&](Expr slope) {
    return slope ? slope : step.before.context().integer(0, factorTypeOf(parts.olds[0].type()));
  };
  if (slopes.size() == 1) return orZero(slopes[0]);
  // The Cauchy-Riemann equations: both parts are multiplied by one complex number.
  if (slopes[0] != slopes[3] || !areOpposite(slopes[1], slopes[2])) return {};
  return binary(Op::Complex, orZero(slopes[0]), orZero(slopes[1]));
}

}  // namespace ndk::middle
