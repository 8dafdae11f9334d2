#pragma once

#include "compiler/variant/workspace.h"

/// Which axes are too short for a vector.
namespace ndk::middle {

/// True if each item should take the whole of the last axis, which is not the only one.
bool absorbsLastAxis(const Stage& stage);

/// The same for the axis before the last. Its items must alternate along some array, as the
/// coordinates of a point do.
bool absorbsRowAxis(Workspace& work, const Stage& stage);

}  // namespace ndk::middle
