#pragma once

#include "compiler/schedule/workspace.h"

/// Making stores cheap on a CPU.
namespace ndk::schedule {

/// Where both sides of a branch end by storing to one element, stores to it once, after the branch.
/// That needs no mask.
void joinStores(Workspace& work, ir::Block& body);

/// Marks the stores of `body`, a part of `nest`, that fill arrays in runs along `run`, if it has
/// little else to do and `rounds` passes through it move more than the caches hold. Such a store
/// need not fetch the line that it overwrites. Returns whether it marked any.
bool streamStores(Workspace& work, const Nest& nest, ir::Block& body, const Dimension& run,
                  ir::Expr rounds);

}  // namespace ndk::schedule
