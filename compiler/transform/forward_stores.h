#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// In straight code, gives each load the value that its element was last seen with, or else moves
/// it to the start, so that a thread waits for memory only once. No access may have a boundary
/// mode.
///
///     x(i) = a / b           d = l(i + 1)
///     c = x(i)               x(i) = a / b
///     d = l(i + 1)           c = a / b
///
/// If `own` is set, only elements whose indices use that variable are ever written.
void forwardStores(Workspace& work, ir::Block& code, ir::Expr own = {});

}  // namespace ndk::middle
