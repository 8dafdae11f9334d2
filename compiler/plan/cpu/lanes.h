#pragma once

#include "compiler/ir/function.h"
#include "compiler/variant/remark.h"

namespace ndk::middle {

/// How wide a vector loop runs.
struct Lanes {
  Obstacle obstacle;  ///< Why it should not run in vectors at all.
  int vectors = 1;    ///< At a time.
  int most = 0;       ///< As `Stmt::mostLanes`.
};

/// `vectorBits` is the widest that the function may run with.
Lanes planLanes(const ir::Function& function, const ir::Stmt& loop, int vectorBits);

}  // namespace ndk::middle
