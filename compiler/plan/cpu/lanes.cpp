#include "compiler/plan/cpu/lanes.h"

#include <algorithm>

#include "compiler/analysis/simd.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// More vectors than this at a time leave no register for their operands.
constexpr int kMostVectors = 8;
/// A mask of more lanes takes several registers.
constexpr std::int64_t kMostLanes = 128;
/// The lanes' copies of local arrays lie on the stack, and should stay in a near cache.
constexpr std::int64_t kMostLocalBytes = 64 << 10;
/// Beyond this, vector code takes seconds to compile.
constexpr std::size_t kMostVaryingNodes = 4000;

std::int64_t localBytesPerLane(const Function& function, const SimdForm& form) {
  std::int64_t total = 0;
  for (const ArrayId id : form.ownArrays) {
    std::int64_t bytes = sizeOf(function[id].type);
    for (const Expr dim : function[id].shape) bytes *= dim.integer().value_or(0);
    total += bytes;
  }
  return total;
}

}  // namespace

Lanes planLanes(const Function& function, const Stmt& loop, int vectorBits) {
  const SimdForm form = analyseSimd(function, loop);
  if (form.obstacle) return {form.obstacle};
  if (form.varying.size() > kMostVaryingNodes) return {Remark{Remark::LongCode}};
  const std::int64_t fitting =
      kMostLocalBytes / std::max<std::int64_t>(localBytesPerLane(function, form), 1);
  if (fitting < vectorBits / static_cast<int>(form.laneBits)) return {Remark{Remark::LargeLocals}};
  return {.vectors = floorPowerOfTwo(std::clamp(loop.unroll, 1, kMostVectors)),
          .most = floorPowerOfTwo(std::min(fitting, kMostLanes))};
}

}  // namespace ndk::middle
