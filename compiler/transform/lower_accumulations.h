#pragma once

#include "compiler/variant/workspace.h"

/// Accumulations at which items meet.
namespace ndk::middle {

/// Gives the stages, to be launched in order, that do the work of `stage`. Where the items that
/// meet differ only in some axes, those axes become loops that sum in a variable, so that the order
/// of a sum never depends on timing. What remains marked `contends` may be done in any order.
std::vector<Stage> lowerAccumulations(Workspace& work, Stage stage);

}  // namespace ndk::middle
