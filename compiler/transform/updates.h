#pragma once

#include <vector>

#include "compiler/variant/workspace.h"

/// Accumulations into elements that no other item touches.
namespace ndk::middle {

/// True of an accumulation that does not contend.
bool isOwnUpdate(const ir::Stmt& stmt);

/// In order, at any depth.
std::vector<const ir::Stmt*> accessesTo(const ir::Block& block, ir::ArrayId array);

/// True if, for each axis, every access of `array` has it in the same dim: then even an element
/// that an item does not touch is no other item's.
bool isDividedAmongItems(Workspace& work, const Stage& stage, ir::ArrayId array);

/// What the accumulation `update` makes of an element that was `old`.
ir::Expr updated(const ir::Stmt& update, ir::Expr old);

/// `element = element combine value`, if the element exists: the proof that it does may rest on a
/// condition or a loop that the update has been moved out of.
ir::Stmt movedUpdate(Workspace& work, const std::vector<Dimension>& axes, ir::Element element,
                     ir::Combine combine, ir::Expr value);

/// If each element of the array gets one update and nothing else touches it, starts that update
/// from the initial value, so that the array needs no fill. Returns whether it did.
///
///     accumulate add y(i), e    y(i) = initial + e
bool startFromInitialValue(Workspace& work, Stage& stage, ir::ArrayId id);

}  // namespace ndk::middle
