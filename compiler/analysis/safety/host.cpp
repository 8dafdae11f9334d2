#include "compiler/analysis/safety/host.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/queries.h"
#include "compiler/ir/size_builder.h"

namespace ndk::safety {
namespace {

using ir::Expr;
using ir::Op;

bool fitsInt64(Range range) {
  return range.least >= minOf(DType::Int64) && range.greatest <= maxOf(DType::Int64);
}

/// False where the host lacks the operation, or could give another value than a kernel's.
bool hostAgrees(Expr expr) {
  if (!isInteger(expr.type()) && expr.type() != DType::Bool) return false;
  if (expr.op() == Op::Variable || expr.op() == Op::Math || expr.op() == Op::Remap) return false;
  if (expr.op() == Op::Mul) return expr.type() != DType::UInt64;
  if (expr.op() != Op::Shl && expr.op() != Op::Shr) return true;
  // A narrow type's range does not depend on the count, so a mask that bounds it will do.
  const bool isMasked = expr[1].op() == Op::And && sizeOf(expr.type()) < 8;
  const auto count = (isMasked ? expr[1][1] : expr[1]).integer();
  return count && *count >= 0 && *count < std::min(bitsOf(expr.type()), 63);
}

/// The range of an `int64` operation before it wraps.
Range exactRange(Op op, Range a, Range b) {
  const Wide reach = std::max(-a.least, a.greatest);
  switch (op) {
    case Op::Neg: return {-a.greatest, -a.least};
    case Op::Add: return {a.least + b.least, a.greatest + b.greatest};
    case Op::Sub: return {a.least - b.greatest, a.greatest - b.least};
    case Op::Mul: {
      const auto [least, greatest] = std::minmax(
          {a.least * b.least, a.least * b.greatest, a.greatest * b.least, a.greatest * b.greatest});
      return {least, greatest};
    }
    case Op::Shl: return {-(reach << b.least), reach << b.least};
    case Op::Div:
    case Op::FloorDiv: return {-reach, reach};
    case Op::Min:
    case Op::Max: return {std::min(a.least, b.least), std::max(a.greatest, b.greatest)};
    default: return {minOf(DType::Int64), maxOf(DType::Int64)};
  }
}

}  // namespace

Wide valueOfConstant(Expr constant) {
  const std::uint64_t bits = constant.bits().real;
  return isSigned(constant.type()) ? Wide{static_cast<std::int64_t>(bits)} : Wide{bits};
}

Range rangeOfKind(Expr expr) {
  if (expr.op() == Op::Constant) return {valueOfConstant(expr), valueOfConstant(expr)};
  if (ir::isNaturalSize(expr)) return {0, kMaxSize};
  if (expr.op() == Op::Math && expr.function() >= ir::MathFunction::Popcount) {
    return {0, bitsOf(expr.type())};
  }
  return {minOf(expr.type()), maxOf(expr.type())};
}

Host::Host(const ir::Kernel& kernel) : context_(*kernel.context) {
  // The host evaluates these exactly, so no narrower type can have wrapped unseen.
  ir::ExprSet seen;
  const auto trust = [&](Expr root) {
    const bool isWide = !ir::anyNode(root, [](Expr node) {
      const bool isNarrowInput = node.op() == Op::Scalar && node.type() != DType::UInt64;
      return node.type() != DType::Int64 && !isNarrowInput;
    });
    if (isWide) ir::forEachNode(root, seen, [&](Expr node) { signature_.insert(node); });
  };
  for (const ir::Array& array : kernel.arrays) {
    if (array.space == ir::Space::Parameter) std::ranges::for_each(array.shape, trust);
  }
  for (const ir::Axis& axis : kernel.axes) {
    std::ranges::for_each(std::array{axis.begin, axis.end, axis.step}, trust);
  }
}

Expr Host::asInKernel(Expr expr) {
  return expr && expr.isLaunchInvariant() ? translate(expr).expr : Expr();
}

Expr Host::asInKernel(Expr expr, const ir::ExprMap& variables) {
  auto general = std::exchange(translations_, {});
  for (const auto& [variable, value] : variables) {
    translations_[variable] = {value, rangeOfKind(variable)};
  }
  const Expr result = translate(expr).expr;
  translations_ = std::move(general);
  return result;
}

Host::Translation Host::translate(Expr expr) {
  if (const auto found = translations_.find(expr); found != translations_.end()) {
    return found->second;
  }
  if (ir::isOpaque(expr)) return translate(expr[0][0]);
  if (!hostAgrees(expr)) return {};
  if (expr.operands().empty()) return {expr, rangeOfKind(expr)};
  std::array<Expr, 3> operands;
  std::array<Range, 3> ranges;
  for (std::size_t i = 0; i < expr.operands().size(); ++i) {
    const Translation operand = translate(expr[i]);
    if (!operand.expr) return translations_[expr] = {};
    operands.at(i) = operand.expr;
    ranges.at(i) = operand.range;
  }
  const std::span used(operands.data(), expr.operands().size());
  Translation result{context_.intern(expr.op(), expr.type(), used, expr.tag()), rangeOfKind(expr)};
  if (expr.type() == DType::Int64) {
    const bool converts = expr.op() == Op::Convert;
    const Range range = converts ? ranges[0] : exactRange(expr.op(), ranges[0], ranges[1]);
    if (fitsInt64(range)) {
      result.range = range;
    } else if (!converts && !neverOverflows(expr)) {
      const Expr bits = context_.intern(Op::Convert, DType::UInt64, std::array{result.expr});
      result.expr = context_.intern(Op::Convert, DType::Int64, std::array{bits});
    }
  }
  return translations_[expr] = result;
}

Expr Host::atom(Expr expr) {
  const Expr value = asInKernel(expr);
  if (!value || value.type() == DType::Int64) return value;
  const auto widened = [&](Expr narrow) {
    return context_.intern(Op::Convert, DType::Int64, std::array{narrow});
  };
  if (value.type() != DType::UInt64) return widened(value);
  return apply(Op::Add, apply(Op::Mul, constant(2), widened(value / 2)), widened(value % 2));
}

Expr Host::constant(Wide value) {
  if (fitsInt64({value, value})) return context_.integer(static_cast<std::int64_t>(value));
  const Wide unit = powerOfTwo(62);
  const std::array factors{constant(value / unit), constant(unit)};
  return apply(Op::Add, context_.intern(Op::Mul, DType::Int64, factors), constant(value % unit));
}

Expr Host::apply(Op op, Expr a, Expr b) {
  if (!a || !b) return {};
  const auto left = a.integer(), right = b.integer();
  if (!left || !right || a.type() != DType::Int64) return ir::binary(op, a, b);
  const Range result = exactRange(op, {*left, *left}, {*right, *right});
  return fitsInt64(result) ? ir::binary(op, a, b)
                           : context_.intern(op, DType::Int64, std::array{a, b});
}

Expr Host::exact(const Polynomial& value) {
  if (!value.isValid()) return {};
  Expr sum = constant(0);
  for (const Wide sign : {1, -1}) {
    for (const auto& term : value.terms()) {
      if (sign * term.coefficient < 0) continue;
      Expr product = constant(sign * term.coefficient);
      for (const Expr factor : term.monomial.atoms()) {
        product = apply(Op::Mul, atom(factor), product);
      }
      sum = apply(sign > 0 ? Op::Add : Op::Sub, sum, product);
    }
  }
  return sum;
}

Expr Host::isNonNegative(const Polynomial& value) {
  if (!value.isValid()) return {};
  Polynomial plus;
  bool maySaturate = false;
  for (const auto& term : value.terms()) {
    Polynomial product = term.coefficient;
    for (const Expr factor : term.monomial.atoms()) product = product * Polynomial(factor);
    if (term.coefficient > 0) plus = plus + product;
    maySaturate |= term.monomial.atoms().size() > 2;
  }
  const Polynomial minus = plus - value;
  // Two sums that both saturate must not pass for equal.
  if (maySaturate && value.constantTerm() >= 0) return apply(Op::Lt, exact(minus), exact(plus + 1));
  if (value.constantTerm() < 0 && (maySaturate || (minus.top() && value.constantTerm() == -1))) {
    return apply(Op::Lt, exact(minus - 1), exact(plus));
  }
  return apply(Op::Le, exact(minus), exact(plus));
}

Expr both(Expr a, Expr b) { return a && b ? a & b : Expr(); }

Expr either(Expr a, Expr b) { return !a ? b : !b ? a : a | b; }

}  // namespace ndk::safety
