#pragma once

#include <vector>

#include "compiler/sema/context.h"

namespace ndk::sema {

/// Inlines the call `node`. Until the unit allows that, it only checks the arguments, records the
/// call, and gives an undecided value.
Value callFunc(Context& cx, const Node& node, const syntax::Func& func, Use use);

/// Checks `func` for any caller, and gives the calls that it makes.
std::vector<CallSite> checkFunc(Unit& unit, const syntax::Func& func);

}  // namespace ndk::sema
