#pragma once

#include <map>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The locals that the threads of an item's block have in common, with where each is declared.
using CommonLocals = std::map<ir::ArrayId, ir::SiteId>;

/// Moves each to shared memory while there is room, and otherwise to a buffer with a part for each
/// item. The stage's axes must still be those of its items.
void placeSharedLocals(Workspace& work, Stage& stage, const CommonLocals& locals);

}  // namespace ndk::middle
