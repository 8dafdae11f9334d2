#pragma once

#include <algorithm>

#include "compiler/analysis/simd.h"
#include "compiler/support/invariant.h"

namespace ndk::codegen {

/// A vector loop, for one instruction set.
struct SimdLoop : middle::SimdForm {
  unsigned lanes = 0;
};

/// `loop` must have a vector form.
inline SimdLoop widen(const ir::Function& function, const ir::Stmt& loop, unsigned vectorBits) {
  SimdLoop simd{middle::analyseSimd(function, loop)};
  invariant(!simd.obstacle, "a vector loop has no vector form");
  const unsigned inOne = vectorBits / simd.laneBits;
  simd.lanes = std::max(inOne, std::min<unsigned>(inOne * loop.unroll, loop.mostLanes));
  return simd;
}

}  // namespace ndk::codegen
