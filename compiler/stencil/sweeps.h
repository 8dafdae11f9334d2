#pragma once

#include "compiler/stencil/stencil.h"

/// The steps by which `findStencil` puts the code of nests in terms of cells.
namespace ndk::middle {

/// Straightens `code`. Gives false unless only branches, variables, loads and stores are then left,
/// none of which can fail.
bool makePlain(Workspace& work, const ir::Kernel& kernel, ir::Block& code);

/// Adds the sweep for `code`: a nest, or scalar code that writes one cell. Its loads stay as they
/// are written.
Obstacle addNest(Workspace& work, const ir::Kernel& kernel, ir::Block code, Stencil& stencil);

/// Narrows `extent`, which may be null, to its overlap with `other`.
void keepWithin(Extent& extent, const Extent& other);

}  // namespace ndk::middle
