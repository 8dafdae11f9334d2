#include "compiler/sema/literal_traps.h"

#include <algorithm>
#include <bit>

#include "compiler/ir/floats.h"
#include "compiler/ir/traverse.h"
#include "compiler/sema/arithmetic.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Operator;

bool isMadeOfLiterals(const syntax::Expr& node) {
  if (node.kind == ExprKind::Number) return true;
  return (node.kind == ExprKind::Unary || node.kind == ExprKind::Binary) &&
         std::ranges::all_of(node.operands, [](const auto* one) { return isMadeOfLiterals(*one); });
}

bool isOrdering(const syntax::Expr& node) {
  return node.kind == ExprKind::Binary && node.op >= Operator::Less &&
         node.op <= Operator::GreaterEqual;
}

void checkRange(Expr literal, const Operation& at) {
  const Expr rounded = convert(literal, Type::Float32);
  const bool vanishes = eq(rounded, 0).is(1) && ne(literal, 0).is(1);
  if (!vanishes && (!isInfinite(rounded).is(1) || isInfinite(literal).is(1))) return;
  at.reporter
      .warning("literal-range", at.range, "`{}` computes in float32 here, in which {} is {}",
               at.name, std::bit_cast<double>(literal.bits().real), vanishes ? "0" : "infinite")
      .hint("a literal takes the precision of what it meets: convert that with `float64(x)`");
}

}  // namespace

Value withTruncation(const syntax::Expr& node, std::span<const Value> operands, Value result) {
  if (!result || !isInteger(result.type())) return result;
  if (node.kind == ExprKind::Unary || node.op == Operator::Multiply) {
    for (const Value operand : operands) {
      if (operand.truncation.end != 0) result.truncation = operand.truncation;
    }
  } else if (node.op == Operator::Divide && isMadeOfLiterals(node[0])) {
    const Wide dividend = operands[0].expr.integer().value_or(0);
    const auto divisor = operands[1].expr.integer();
    const bool mayLeaveRemainder = !divisor || (*divisor != 0 && dividend % *divisor != 0);
    if (mayLeaveRemainder && (dividend == 1 || dividend == -1 || isMadeOfLiterals(node[1])))
      result.truncation = node.range;
  }
  return result;
}

void checkConversion(Reporter& reporter, Value value, Type type, SourceRange range) {
  if (isIntegral(type)) return;
  const auto isDouble = [](Expr node) { return node.type() == Type::Float64; };
  if (value.isWeak && partOf(type) != Type::Float64 &&
      anyNode(as(value, Type::Complex64), isDouble))
    reporter.literalWork.push_back(range);
  if (value.truncation.end == 0) return;
  reporter
      .warning("integer-division", value.truncation,
               "this division of integers drops its remainder, and is then used as a float")
      .hint(
          "for the fraction, write a literal with a point, as in `1.0 / 3`; for the whole part, "
          "write `int32(1 / 3)`");
}

void checkLiterals(std::span<const Value> operands, Type type, const Operation& at) {
  if (isIntegral(type)) return;
  for (const Value operand : operands) {
    checkConversion(at.reporter, operand, type, at.range);
    const bool isRealLiteral =
        operand.isWeak && operand.expr.op() == ir::Op::Constant && operand.type() == Type::Float64;
    if (isRealLiteral && partOf(type) == Type::Float32) checkRange(operand.expr, at);
  }
}

void checkDirection(Reporter& reporter, const syntax::Expr& node, Expr begin, Expr end) {
  if (node.kind != ExprKind::Range || node.operands.size() > 2 || !begin || !end) return;
  if (!isMadeOfLiterals(node[0]) || !isMadeOfLiterals(node[1]) || !lt(end, begin).is(1)) return;
  reporter.warning("empty-range", node.range, "this range is empty: it ends before it begins")
      .hint(lt(end, 0).is(1) ? "a negative bound does not count from the end: write `1:n-1` for "
                               "NumPy's `1:-1`; to count down, add the step, as in `3:-1:-1`"
                             : "to count down, add the step, as in `3:0:-1`");
}

void checkComparison(Reporter& reporter, const syntax::Expr& node) {
  const bool isInParentheses = isOrdering(node[0]) && node[0].range.end != node[0][1].range.end;
  if (!isOrdering(node) || !isOrdering(node[0]) || isInParentheses) return;
  reporter
      .warning("chained-comparison", node.word.range,
               "this `{}` compares the result of the `{}` before it, which is 0 or 1",
               node.word.text, node[0].word.text)
      .hint(fmt::format("write `a {} b && b {} c`", node[0].word.text, node.word.text));
}

}  // namespace ndk::sema
