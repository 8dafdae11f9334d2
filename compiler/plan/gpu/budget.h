#pragma once

#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

/// The one place where a schedule is fitted to the limits of `TargetInfo`.
namespace ndk::middle {

/// What the arrays in shared memory that `code` writes take up.
int sharedBytesOf(const Workspace& work, const ir::Block& code);

/// The shared memory that the tiles of cached reads may take. They have the first claim.
int cacheBudget(const Workspace& work);

/// Completes a schedule whose threads are settled. What cached reads and a scan leave of a block's
/// shared memory goes to the exchange of sums, and then to the bins; those that do not fit are
/// dropped. Asks for no more resident blocks than a multiprocessor has room for.
void fitToTarget(Workspace& work, const Stage& stage, GpuSchedule& schedule);

}  // namespace ndk::middle
