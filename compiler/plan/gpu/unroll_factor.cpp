#include "compiler/plan/gpu/unroll_factor.h"

#include <algorithm>

#include "compiler/analysis/cost.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// An unrolled body of about this size makes the loop's own instructions negligible.
constexpr int kUnrolledInstructions = 256;
/// The loads of all the copies are in flight at once, and each holds a register. Fewer copies of
/// any loop gain too little to overrule LLVM.
constexpr int kCopiesWithLoads = 4;
/// More would leave much of a short loop to its remainder.
constexpr int kMostCopies = 16;

}  // namespace

int unrollFactorFor(const Stmt& loop) {
  const auto blocks = [](const Stmt& stmt) {
    return stmt.isLoop() || stmt.kind == StmtKind::Barrier || stmt.isOfWarp();
  };
  const auto step = loop.operands[2].integer();
  if (!step || anyStmt(loop.body, blocks)) return 0;
  const int fitting = kUnrolledInstructions / std::max(gpuInstructionsPerIteration(loop), 1);
  if (fitting < kCopiesWithLoads) return 0;
  const auto begin = loop.operands[0].integer(), end = loop.operands[1].integer();
  if (begin && end && Wide{*end} - *begin <= Wide{*step} * fitting) return fitting;
  if (anyStmt(loop.body, &Stmt::isAccess)) return kCopiesWithLoads;
  return floorPowerOfTwo(std::min(fitting, kMostCopies));
}

}  // namespace ndk::middle
