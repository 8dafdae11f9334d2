#pragma once

#include "compiler/analysis/traffic.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The loops that a team could share, with `lanes` left at 1. It is not fastest unless the loops
/// run through memory, rather than the last axis.
Team findTeam(Workspace& work, const Stage& stage, Traffic& traffic);

/// Sets the lanes of a fastest team, and which loops are held in registers. It has more lanes than
/// `usualLimit` only for a long row that it reads again.
void sizeFastTeam(Workspace& work, const Stage& stage, int usualLimit, Team& team);

}  // namespace ndk::middle
