#pragma once

#include <map>

#include "compiler/resident/steps.h"

namespace ndk::middle {

/// The scalar work that each block of a resident grid does for itself, so that none waits for it.
struct Replication {
  /// Small memory that only those launches write. Each block has a copy, in shared memory.
  struct Cell {
    ir::Type type = ir::Type::Int64;
    int count = 0;
  };
  std::map<Memory, Cell> cells;
  std::set<const rt::Step*> launches;  ///< Of one block each, which write nothing but cells.

  int sharedBytes() const;
};

Replication planReplication(const Workspace& work, const Launches& launches, StepRun steps);

}  // namespace ndk::middle
