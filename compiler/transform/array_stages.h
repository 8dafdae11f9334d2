#pragma once

#include "compiler/variant/workspace.h"

/// The launches around a kernel's own.
namespace ndk::middle {

/// A stage with an axis for each dim of `array`, and the element that its item stands for.
std::pair<Stage, ir::Element> stageOver(Workspace& work, ir::ArrayId array, ir::Role role);

/// A stage that sets each element of `array` to `value`, converted.
Stage filling(Workspace& work, ir::ArrayId array, ir::Expr value);

/// A stage that converts each element of `from` into the one of `to`.
Stage copying(Workspace& work, ir::ArrayId to, ir::ArrayId from, ir::Role role);
Stage initialising(Workspace& work, ir::ArrayId id);

/// A new working buffer with an element for each item along `axes`, and the item's own element.
ir::Element elementForEachItem(Workspace& work, const std::vector<Dimension>& axes,
                               std::string name, ir::Type type);

}  // namespace ndk::middle
