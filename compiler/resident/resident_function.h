#pragma once

#include "compiler/resident/resident_plan.h"

namespace ndk::middle {

/// Adds to `launches` a function that does all that `steps` do, and gives the `Resident` step that
/// takes their place. That step's variables start at `variable`. Each thread follows the loops and
/// branches by itself, as the host would have, and runs its share of each launch.
rt::Step makeResident(Workspace& work, Launches& launches, StepRun steps, const ResidentPlan& plan,
                      int variable);

}  // namespace ndk::middle
