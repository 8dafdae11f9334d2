#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Writes out a `Repeat` of a few steps that branch on which step it is, so that each gets a plan
/// of its own.
///
///     repeat phase in 2                 stage [i in n]
///       stage [i in n]                    accumulate add s(), x(i)
///         if phase == 0                 stage [i in n]
///           accumulate add s(), x(i)      y(i) = x(i) / s()
///         else: y(i) = x(i) / s()
void unrollSteps(Workspace& work, ir::Program& program);

}  // namespace ndk::middle
