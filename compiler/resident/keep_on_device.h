#pragma once

#include "compiler/resident/steps.h"

namespace ndk::middle {

/// Where it pays, replaces a loop of launches by one launch of a grid that stays resident, and
/// whose blocks wait for each other between the stages. Steps after the loop that need what it
/// leaves in the host's variables, or in swapped addresses, go along with it.
///
///     repeat t                  for t
///       launch f, n blocks        for block in blockIndex:n:blocks: f
///       fetch done                grid_barrier
///       exit if done              if done(): exit
void keepOnDevice(Workspace& work, Launches& launches);

}  // namespace ndk::middle
