#pragma once

#include "compiler/variant/workspace.h"

/// Changes to which axes and loops a stage has, and in what order.
namespace ndk::middle {

/// Makes axes `outer` and `outer + 1` one. The division that parts them again cancels for every
/// array that is contiguous across both.
void mergeAxes(Workspace& work, std::vector<Dimension>& axes, std::size_t outer, ir::Block& body);

void mergeAllAxes(Workspace& work, std::vector<Dimension>& axes, ir::Block& body);

/// Merges the neighbours for which nothing would be left of that division.
void mergeFreeAxes(Workspace& work, std::vector<Dimension>& axes, ir::Block& body);

/// Turns an axis whose extent is a constant into work within each item.
void absorbAxis(Workspace& work, Stage& stage, std::size_t position);

}  // namespace ndk::middle
