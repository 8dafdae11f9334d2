#pragma once

#include "compiler/variant/workspace.h"

/// Making stores cheap on a CPU.
namespace ndk::middle {

/// Marks the stores of `body`, a part of `stage`, that fill arrays in runs along `run`, if it has
/// little else to do and `rounds` passes through it move more than the caches hold. Such a store
/// need not fetch the line that it overwrites. Returns whether it marked any.
bool streamStores(Workspace& work, const Stage& stage, ir::Block& body, const Dimension& run,
                  ir::Expr rounds);

}  // namespace ndk::middle
