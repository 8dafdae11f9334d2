#pragma once

#include "compiler/schedule/workspace.h"

/// Accumulations into elements that no other item touches.
namespace ndk::schedule {

/// True if `index` lies in `[0, extent)` for every item, whatever conditions surround it.
bool isAlwaysInside(Workspace& work, const std::vector<Dimension>& axes, ir::Expr index,
                    ir::Expr extent);

/// `element = element combine value`, if the element exists: the proof that it does may rest on a
/// condition or a loop that the update has been moved out of.
ir::Stmt movedUpdate(Workspace& work, const std::vector<Dimension>& axes, ir::Element element,
                     ir::Combine combine, ir::Expr value);

/// Keeps an element that a loop only accumulates into in a variable until the loop ends.
void holdOwnUpdates(Workspace& work, Nest& nest);

/// If each element of `array` gets one update and nothing else touches it, starts that update from
/// the initial value, so that the array needs no fill. Returns whether it did.
bool startFromInitialValue(Workspace& work, Nest& nest, ir::ArrayId array);

/// Writes each as a load and a store.
void expandOwnUpdates(Workspace& work, Nest& nest);
void expandOwnUpdate(Workspace& work, const ir::Stmt& update, ir::Block& out);

}  // namespace ndk::schedule
