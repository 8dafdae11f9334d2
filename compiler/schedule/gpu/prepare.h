#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// Puts a nest into the form that is best to plan: straight code, and a last axis that is long and
/// starts on a 16-byte boundary.
void prepareForGpu(Workspace& work, Nest& nest);

}  // namespace ndk::schedule
