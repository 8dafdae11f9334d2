#pragma once

#include <vector>

#include "compiler/sema/parameters.h"

namespace ndk::sema {

/// Inlines the call `node`. Until the unit allows that, it only checks the arguments, records the
/// call, and gives an undecided value.
Value callFunc(Context& cx, const Node& node, const syntax::Func& func, Use use);

/// The same for a call whose value is an array: `func` returns one, or is applied to each element.
ArrayValue callFuncOnArrays(Context& cx, const Node& node, const syntax::Func& func);

/// What `node` gives `parameter`, of a func or a kernel. One that is written takes a reference.
Argument lowerArgument(Context& cx, const Node& node, const syntax::Variable& parameter);

/// Checks `func` for any caller, and gives the calls that it makes.
std::vector<CallSite> checkFunc(Unit& unit, const syntax::Func& func);

}  // namespace ndk::sema
