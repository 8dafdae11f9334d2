#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Gives each local array of an item a constant size that its own memory can hold, or else moves
/// it to a buffer with a part for each item, or for each of a few workers that take the items in
/// turn. Its accesses must have their checks.
///
///     stage [i in m]        stage [i in m]
///       allocate t            for k in 0:n: t.1(i, k) = 0
///       t(j) = e              t.1(i, j) = e
void placeLocals(Workspace& work, Stage& stage);

/// True if something may see the zeros with which `allocate` starts its array.
bool needsZeros(Workspace& work, const ir::Stmt& allocate);

}  // namespace ndk::middle
