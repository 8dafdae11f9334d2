#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Gives the variant what the runtime needs to check a call and to report a failure.
void describeChecks(Workspace& work);

}  // namespace ndk::middle
