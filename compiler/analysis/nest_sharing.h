#pragma once

#include <set>
#include <vector>

#include "compiler/variant/workspace.h"

/// Which nests within an item several threads can run together.
namespace ndk::middle {

/// True of a parallel axis of a nest, and of a plain loop whose iterations are independent.
bool isParallelLoop(const Workspace& work, const ir::Stmt& stmt);

/// False if no stage of the kernel has any such loop, or it is not for a GPU.
bool mayShareNests(const Workspace& work);

/// How threads divide a nest. Each array in neither set gets different elements from each thread.
struct NestSharing {
  std::vector<const ir::Stmt*> axes;  ///< The loops that they divide, outermost first; maybe none.
  /// Arrays that it only accumulates into, at fixed elements, so that each thread can keep sums.
  std::set<ir::ArrayId> reduced;
  std::set<ir::ArrayId> atomic;  ///< Arrays whose accumulations contend, and may be atomic.
};

/// Float sums with plain indices are never made atomic, so that they repeat bit for bit.
NestSharing sharingOf(Workspace& work, const ir::Stmt& nest);

/// True of a loop whose iterations run in order, and hold nests or the parallel axes of one.
bool isAroundNests(const Workspace& work, const ir::Stmt& loop);

}  // namespace ndk::middle
