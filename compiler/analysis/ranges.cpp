#include "compiler/analysis/ranges.h"

#include <algorithm>

namespace ndk::middle {
namespace {

using namespace ir;

Interval wholeType(Type type) { return {minOf(type), maxOf(type)}; }

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Wide magnitude(Interval a) { return std::max(-a.low, a.high); }

Interval product(Interval a, Interval b) {
  if (!a.fits(Type::Int64) || !b.fits(Type::Int64)) return {minOf(Type::Int64) * 4, 0};
  const auto corners = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  return {std::min(corners), std::max(corners)};
}

Interval ofSize(Expr leaf) {
  const rt::SizeOp op = leaf.sizeLeaf().op;
  if (op == rt::SizeOp::Processors) return {1, 1 << 16};
  return {isNaturalSize(leaf) ? 0 : minOf(Type::Int64), maxOf(Type::Int64)};
}

}  // namespace

Interval Ranges::of(Expr expr) {
  if (const auto found = known_.find(expr); found != known_.end()) return found->second;
  Interval range = unwrapped(expr);
  if (!range.fits(expr.type())) range = wholeType(expr.type());
  if (!range.fits(Type::Int32) && expr.type() == Type::Int64 && isExactOnHost(expr) &&
      work_.assume.require(le(0, expr) & le(expr, kNarrowLimit))) {
    range = {0, kNarrowLimit};
  }
  return known_[expr] = range;
}

bool Ranges::isExactOnHost(Expr expr) {
  if (!expr.isLaunchInvariant() || !(isInteger(expr.type()) || expr.type() == Type::Bool)) {
    return false;
  }
  if (const auto found = exact_.find(expr); found != exact_.end()) return found->second;
  const Op op = expr.op();
  const bool exact =
      op != Op::Scalar && op != Op::Math && op != Op::Remap && op != Op::Shl &&
      std::ranges::all_of(expr.operands(), [&](Expr operand) { return isExactOnHost(operand); }) &&
      (expr.type() != Type::Int64 || unwrapped(expr).fits(Type::Int64));
  return exact_[expr] = exact;
}

Interval Ranges::ofQuotient(Expr expr) {
  const Interval a = of(expr[0]), b = of(expr[1]);
  if (a.low >= 0 && b.low >= 0) return {0, a.high / std::max<Wide>(b.low, 1)};
  const Wide most = b.low > 0 ? magnitude(a) / b.low + 1 : magnitude(a);
  return {-most, most};
}

Interval Ranges::unwrapped(Expr expr) {
  const auto left = [&] { return of(expr[0]); };
  const auto right = [&] { return of(expr[1]); };
  switch (expr.op()) {
    case Op::Constant: {
      const Wide value = isSigned(expr.type()) ? Wide{*expr.integer()} : Wide{expr.bits().real};
      return {value, value};
    }
    case Op::Size: return ofSize(expr);
    case Op::ThreadIndex: return {0, 1023};
    case Op::BlockIndex: return {0, maxOf(Type::Int32)};
    case Op::Neg: return {-left().high, -left().low};
    case Op::Add: return {left().low + right().low, left().high + right().high};
    case Op::Sub: return {left().low - right().high, left().high - right().low};
    case Op::Mul: return product(left(), right());
    case Op::Div:
    case Op::FloorDiv: return ofQuotient(expr);
    case Op::Rem: return {left().low < 0 ? -magnitude(right()) : 0, magnitude(right())};
    case Op::Mod: return {std::min<Wide>(right().low, 0), std::max<Wide>(right().high, 0)};
    case Op::Min: return {std::min(left().low, right().low), std::min(left().high, right().high)};
    case Op::Max: return {std::max(left().low, right().low), std::max(left().high, right().high)};
    case Op::And: return right().low >= 0 ? Interval{0, right().high} : wholeType(expr.type());
    case Op::Shr: return hull(left(), {0, 0});
    case Op::Select: return hull(right(), of(expr[2]));
    case Op::Remap: return {0, std::max<Wide>(right().high, 0)};
    case Op::Convert: return isFloat(expr[0].type()) ? wholeType(expr.type()) : left();
    default: return wholeType(expr.type());
  }
}

void Ranges::learn(const Dimension& dimension) {
  known_[dimension.index] = {0, of(dimension.extent).high};
}

void Ranges::learn(const Stmt& stmt) {
  if (stmt.kind == StmtKind::For) {
    known_[stmt.results[0]] = hull(of(stmt.operands[0]), of(stmt.operands[1]));
  } else if (stmt.kind == StmtKind::Let) {
    const Expr variable = stmt.results[0];
    if (variable.isMutable() || !isInteger(variable.type()) || known_.contains(variable)) return;
    const Interval range = of(stmt.operands[0]);
    known_[variable] = range;
  }
}

}  // namespace ndk::middle
