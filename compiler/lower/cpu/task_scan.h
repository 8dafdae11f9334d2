#pragma once

#include "compiler/lower/cpu/builders.h"
#include "compiler/plan/cpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The code of a task whose items take places from one counter, by a top-level `GroupScan`. It runs
/// every item of `columns` up to that, reserves all their places with one atomic, and then finishes
/// those that have more to do.
///
///     old = group_scan count(), c ? 1 : 0     vector for i in columns
///     if c                                      flags(i) = c
///       at(old) = i                             total = total + (c ? 1 : 0)
///                                             next = atomic add count(), total
///                                             for each i whose flag is set
///                                               at(next) = i
///                                               next = next + 1
ir::Block runCountingTile(Workspace& work, const CpuSchedule& schedule, const ir::Block& item,
                          const Span& columns);

}  // namespace ndk::middle
