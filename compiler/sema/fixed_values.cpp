#include "compiler/sema/fixed_values.h"

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/expressions.h"

namespace ndk::sema {
namespace {

/// Whether a conversion has done no more to a constant than round it.
bool isKept(Expr before, Expr after) {
  const Expr a = convert(before, Type::Complex128), b = convert(after, Type::Complex128);
  if (isIntegral(after.type())) return eq(a, b).is(1);
  return eq(a - a, 0).is(1) == eq(b - b, 0).is(1) && eq(a, 0).is(1) == eq(b, 0).is(1);
}

}  // namespace

Expr lowerSize(Context& cx, const Node& node, std::string_view rule) {
  const Mode outer = std::exchange(cx.mode, Mode::Size);
  const auto [result, effects] = lowerDetached(cx, node);
  cx.mode = outer;
  if (effects.empty()) return requireInteger(cx, result, node, rule, "a size");
  cx.reporter.error(rule, node.range, "a size cannot read or write an array");
  return {};
}

Expr lowerFixedValue(Context& cx, const Node& node, MaybeType type, std::string_view rule,
                     std::string_view what) {
  const Mode outer = std::exchange(cx.mode, Mode::Fixed);
  const auto [result, effects] = lowerDetached(cx, node);
  cx.mode = outer;
  const bool varies = result && !cx.scopes.isInFunc() && !result.expr.isLaunchInvariant();
  if (effects.empty() && !varies)
    return cx.out.freeze(convertImplicitly(cx.reporter, result, type, node.range));
  cx.reporter.error(rule, node.range, "{}", what);
  return {};
}

Value lowerDefault(Context& cx, const syntax::Variable& input) {
  if (input.value == nullptr || !input.shape.empty()) return {};
  const Scopes::Guard scope(cx.scopes, Scopes::Kind::Func);
  const Mode outer = std::exchange(cx.mode, Mode::Fixed);
  const auto [value, effects] = lowerDetached(cx, *input.value);
  cx.mode = outer;
  if (value && (!effects.empty() || value.expr.op() != ir::Op::Constant)) {
    cx.reporter.error("invalid-initial-value", input.value->range,
                      "a default value may use only literals and constants");
    return {};
  }
  const MaybeType type = syntax::builtinType(input.type.text);
  if (!type || !value) return value;
  const Expr converted = convertImplicitly(cx.reporter, value, type, input.value->range);
  if (converted && !isKept(value.expr, converted)) {
    cx.reporter.error("invalid-initial-value", input.value->range,
                      "this default value does not fit {}", nameOf(*type));
    return {};
  }
  return {converted};
}

std::optional<std::int64_t> lowerConstantInteger(Context& cx, const Node& node,
                                                 std::string_view what) {
  const auto [result, effects] = lowerDetached(cx, node);
  const Expr number = requireInteger(cx, result, node, "type-mismatch", what);
  if (!number || cx.undecided.covers(number)) return std::nullopt;
  if (number.integer() && isPure(effects)) return number.integer();
  Diagnostic& error =
      cx.reporter.error("not-constant", node.range, "{} must be known at compile time", what);
  error.hint(number.isLaunchInvariant()
                 ? "`@static(k)` makes a dummy or an integer input `k` a compile-time constant"
                 : "use a literal, a `constant` or a `const` local");
  return std::nullopt;
}

}  // namespace ndk::sema
