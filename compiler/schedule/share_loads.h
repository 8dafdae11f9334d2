#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// Replaces each load from an input or a constant array by the result of an earlier one from the
/// same element, where there is one in scope. Returns whether it replaced any.
bool shareLoads(Workspace& work, ir::Block& block);

}  // namespace ndk::schedule
