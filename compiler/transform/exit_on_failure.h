#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Gives each loop that a failure could keep going for ever the label of a scope around the whole
/// item: a `while`, even one that has become a `For`, and a `For` whose `break` may be all that is
/// meant to end it.
void exitOnFailure(Workspace& work, Stage& stage);

}  // namespace ndk::middle
