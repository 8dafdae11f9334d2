#include "compiler/plan/matrix_sums.h"

namespace ndk::middle {
namespace {

/// A warp takes 128 rows of 128 columns, so a shorter side would leave many of its threads idle. A
/// CPU would have few tasks, or short vector loops.
constexpr int kShortestSide = 512;
/// With fewer elements the warps are too few, and the second pass finds the matrix in the cache.
constexpr int kFewestElementsPerProcessor = 1 << 17;
/// The same for a CPU, whatever its threads, so that their number does not change a result.
constexpr int kFewestCpuElements = 1 << 22;

}  // namespace

bool isWorthOnePass(Workspace& work, ir::Expr rows, ir::Expr columns) {
  if (const int forced = work.tuned("one_pass", -1); forced >= 0) return forced != 0;
  const ir::Expr fewest = work.isGpu() ? work.processors() * kFewestElementsPerProcessor
                                       : work.integer(kFewestCpuElements);
  return work.assume.prefer(le(kShortestSide, min(rows, columns)) & le(fewest, rows * columns));
}

}  // namespace ndk::middle
