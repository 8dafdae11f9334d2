#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// If the stores start off a 16-byte boundary, moves the tiles so that they start on one, row by
/// row if need be, provided that this aligns the loads too.
void alignRows(Workspace& work, Stage& stage);

}  // namespace ndk::middle
