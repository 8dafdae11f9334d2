#pragma once

#include <optional>

#include "compiler/lower/cpu/tile.h"
#include "compiler/plan/cpu/schedule.h"
#include "compiler/variant/workspace.h"

/// Items that take places from one counter.
namespace ndk::middle {

/// If the items can do so a task at a time, moves the atomic to the top level of `stage`, and gives
/// the plan.
std::optional<CpuSchedule> planCounter(Workspace& work, Stage& stage);

/// Runs every item of `columns` up to the atomic, reserves all their places at once, and then
/// finishes those that have more to do.
ir::Block runCountingTile(Workspace& work, const CpuSchedule& schedule, const ir::Block& body,
                          const Span& columns);

}  // namespace ndk::middle
