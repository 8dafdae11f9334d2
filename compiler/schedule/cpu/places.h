#pragma once

#include <optional>

#include "compiler/schedule/cpu/tile.h"

/// Items that take places from one counter.
namespace ndk::schedule {

/// If the items can do so a task at a time, moves the atomic to the top level of `nest`, and gives
/// the plan.
std::optional<CpuPlan> planCounter(Workspace& work, Nest& nest);

/// Runs every item of `columns` up to the atomic, reserves all their places at once, and then
/// finishes those that have more to do.
ir::Block runCountingTile(Workspace& work, const CpuPlan& plan, const ir::Block& body,
                          const Span& columns);

}  // namespace ndk::schedule
