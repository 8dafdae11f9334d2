#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The threads of a scan have no loop for the end of an axis, so the items that fill no whole block
/// get a stage of their own.
std::vector<Stage> splitOffTail(Workspace& work, Stage stage);

}  // namespace ndk::middle
