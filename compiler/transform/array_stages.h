#pragma once

#include <utility>

#include "compiler/variant/workspace.h"

/// Stages that go over a whole array, and arrays that go with the items of a stage.
namespace ndk::middle {

/// A stage with an axis for each dim of `array`, and the element that its item stands for.
std::pair<Stage, ir::Element> stageOver(Workspace& work, ir::ArrayId array, ir::Role role);

/// A `Fill` that sets each element of `array` to `value`, converted.
Stage filling(Workspace& work, ir::ArrayId array, ir::Expr value);

/// A stage that converts each element of `from` into that of `to`.
Stage copying(Workspace& work, ir::ArrayId to, ir::ArrayId from, ir::Role role);

/// True of an output that starts as a value or as a copy of an input.
inline bool hasInitialContents(const ir::Array& array) {
  return array.initial || array.copyOf != ir::ArrayId::None;
}

/// A `Fill` that gives such an output those contents.
Stage initialising(Workspace& work, ir::ArrayId id);

/// Puts `stages` ahead of all in `program` but its border fills. So a program starts with those,
/// then fills whole outputs, and then starts its shadows, which may be copies of either.
void addPrologue(ir::Program& program, const std::vector<Stage>& stages);

/// A new temporary with an element for each item along `axes`, and the item's own element.
ir::Element elementForEachItem(Workspace& work, const std::vector<Dimension>& axes,
                               std::string name, ir::Type type);

}  // namespace ndk::middle
