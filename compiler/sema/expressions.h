#pragma once

#include <array>
#include <utility>
#include <vector>

#include "compiler/sema/context.h"

/// Expressions. Their effects go to the current block; a null result is unknown, as for `Value`.
namespace ndk::sema {

Value lowerExpr(Context& cx, const Node& node, Use use = Use::Value);
inline void lowerEffects(Context& cx, const Node& node) { lowerExpr(cx, node, Use::Discard); }
/// From left to right: no value is changed by the effects of a later one.
std::vector<Value> lowerExprs(Context& cx, Nodes nodes);
/// The value of `node`, and the statements that it needs, kept out of the current block.
std::pair<Value, ir::Block> lowerDetached(Context& cx, const Node& node);
Expr lowerCondition(Context& cx, const Node& node);
Value lowerCast(Context& cx, const Node& operand, MaybeType type);

/// `condition ? arms[0] : arms[1]`, where each arm needs the statements of its block.
Value choose(Context& cx, Expr condition, std::array<Value, 2> arms,
             std::array<ir::Block, 2>& blocks);

/// `value` as an `int64`. If it is no integer, reports under `rule` that `what` must be one.
Expr requireInteger(Context& cx, Value value, const Node& node, std::string_view rule,
                    std::string_view what);
/// Applies the limits and the mode to the result of an operator, as `lowerExpr` does to its own.
Value finishValue(Context& cx, Value value, const Node& node);

}  // namespace ndk::sema
