#pragma once

#include <optional>

#include "compiler/ir/kernel.h"

/// Nests that only move whole arrays.
namespace ndk::ir {

/// The item of `nest`, if all its statements are accesses of the element at its axes, which run
/// over the whole of each of those arrays. Otherwise null.
const Block* wholeArrayItem(const Kernel& kernel, const Stmt& nest);

/// The `Swap` that `nest` amounts to, if it exchanges two whole arrays.
std::optional<Stmt> asSwap(const Kernel& kernel, const Stmt& nest);

}  // namespace ndk::ir
