#pragma once

#include "compiler/stencil/stencil.h"

namespace ndk::middle {

/// Makes fields of the inputs that are read as fields are, and replaces the boundary modes of all
/// fields by choices among neighbours. Marks the dims that wrap, and narrows their interiors.
///
///     a = u(cell - 1) @nearest     b = u(cell - 1); c = u(cell)
///                                  a = near_edge & cell == 0 ? c : b
Obstacle lowerReads(Workspace& work, const ir::Kernel& kernel, Stencil& stencil);

}  // namespace ndk::middle
