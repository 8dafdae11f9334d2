#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Puts every access in range, and drops the `Keep`s. Boundary modes become `Remap`s. An index that
/// needs a check gets an `Assert` that carries the access's array and indices; a load is then sent
/// to element 0 so that it needs no branch, and a write is skipped.
///
///     a.1 = a(i - 1)    a.1 = a(mirror(i - 1, n))
///     x.1 = x(p)        assert 0 <= p && p < m
///     y(q) = x.1        x.1 = x(0 <= p && p < m ? p : 0)
///                       assert 0 <= q && q < n
///                       if 0 <= q && q < n: y(q) = x.1
void insertChecks(Workspace& work, Stage& stage);

/// Canonicalises a boundary mode that is written by hand, such as `min(i + 1, n - 1)` or
/// `(i + n - 1) % n`, to a `Remap`. The index must be known to be in range.
ir::Expr asBoundaryMode(Workspace& work, const std::vector<Dimension>& axes, ir::Expr index,
                        ir::Expr extent);

}  // namespace ndk::middle
