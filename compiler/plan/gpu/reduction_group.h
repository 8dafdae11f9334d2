#pragma once

#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The loops that a reduction group could share, with `lanes` left at 1. The group is innermost if
/// memory runs along those loops, rather than along the last axis.
ReductionGroup findReductionGroup(Workspace& work, const Stage& stage, Traffic& traffic);

/// Sets the lanes of an innermost group, and how each takes its share of the loops. It has more
/// lanes than `usualLimit` only for a long row that it reads again.
void sizeInnermostGroup(Workspace& work, const Stage& stage, int usualLimit, ReductionGroup& group);

/// True if an innermost group would share a loop of `stage`. Makes no remarks.
bool wantsInnermostGroup(Workspace& work, const Stage& stage);

/// True if a search of so many `iterations`, whose innermost loop is `loop`, should be made a
/// reduction: it is long, and runs along a row of the item's own or has too few items for the GPU.
bool isSearchWorthSharing(Workspace& work, const Stage& stage, const ir::Stmt& loop,
                          ir::Expr iterations);

/// True if every thread of a group may run `stmt`, or one thread alone if it has effects.
bool suitsWholeGroup(Workspace& work, const ir::Stmt& stmt);

}  // namespace ndk::middle
