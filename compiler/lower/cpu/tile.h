#pragma once

#include "compiler/lower/cpu/builders.h"
#include "compiler/plan/cpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The code of one task, from that of an item. Without a row axis, `rows` has the one value 0. A
/// plain tile is a loop over its columns within one over its rows. The others fill panels first:
///
///     Transposing                          Blocked
///
///     vector for j in columns              for turn in 0:turns
///       for i in rows                        for k in the turn
///         panel(i, j) = x(j, i)                vector for j in columns
///     for i in rows                              panel(k, j) = b(k, j)
///       vector for j in columns              for i in rows
///         y(i, j) = panel(i, j)                vector for j in columns
///                                                s = 0 < turn ? saved(i, j) : 0
///                                                for k in the turn
///                                                  s = s + a(i, k) * panel(k, j)
///                                                if turn + 1 < turns
///                                                  saved(i, j) = s
///                                                else
///                                                  c(i, j) = s
ir::Block runTile(Workspace& work, const CpuSchedule& schedule, ir::Block item, const Span& rows,
                  const Span& columns);

}  // namespace ndk::middle
