#pragma once

#include "compiler/variant/workspace.h"

/// Accumulations into elements that no other item touches.
namespace ndk::middle {

/// `element = element combine value`, if the element exists: the proof that it does may rest on a
/// condition or a loop that the update has been moved out of.
ir::Stmt movedUpdate(Workspace& work, const std::vector<Dimension>& axes, ir::Element element,
                     ir::Combine combine, ir::Expr value);

/// If each element of `array` gets one update and nothing else touches it, starts that update from
/// the initial value, so that the array needs no fill. Returns whether it did.
bool startFromInitialValue(Workspace& work, Stage& stage, ir::ArrayId array);

bool isOwnUpdate(const ir::Stmt& stmt);
std::vector<const ir::Stmt*> accessesTo(const ir::Block& block, ir::ArrayId array);

}  // namespace ndk::middle
