#pragma once

#include "compiler/sema/context.h"

namespace ndk::sema {

/// Lowers `a = a || e` or `a = a && e` as an accumulation, where `a` is `place`, which other items
/// may share. Gives false, and emits nothing, if `node` is to be a plain assignment.
bool accumulateLogical(Context& cx, const Node& node, const Place& place);

}  // namespace ndk::sema
