#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The host computes sizes exactly, where a kernel wraps. So each operation on sizes and scalars
/// that could overflow is made `opaque`, unless a guard says that it does not.
///
///     for k in 0:mod(seed * 6364136223846793005, 7)
///     for k in 0:mod(bitcast<int64>(bitcast<float64>(seed * 6364136223846793005)), 7)
void hideOverflows(Workspace& work, ir::Kernel& kernel);

/// The same for a size that a plan has made.
ir::Expr withoutOverflows(Workspace& work, ir::Expr size);

/// The condition that the host gets what a kernel does from the last operation of `size`, given the
/// same operands.
ir::Expr agreesOnHost(ir::Expr size);

}  // namespace ndk::middle
