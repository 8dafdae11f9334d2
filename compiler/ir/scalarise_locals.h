#pragma once

#include <set>

#include "compiler/ir/kernel.h"

namespace ndk::ir {

/// Makes a variable of each element of the small local arrays that are only loaded and stored, at
/// constant indices that are in range, unless they are `excluded`. Returns whether there was one.
///
///     allocate v        var v_0 = 0; var v_1 = 0
///     v(1) = e          v_1 = e
///     a = v(0)          a = v_0
bool scalariseLocals(Context& context, std::span<const Array> arrays, Block& body,
                     const std::set<ArrayId>& excluded = {});

}  // namespace ndk::ir
