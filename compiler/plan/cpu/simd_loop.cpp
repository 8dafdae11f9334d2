#include "compiler/plan/cpu/simd_loop.h"

#include <algorithm>

#include "compiler/plan/cpu/thresholds.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A mask of more lanes takes several registers.
constexpr std::int64_t kMostLanes = 128;
/// The lanes' copies of local arrays lie on the stack, and should stay in a near cache.
constexpr std::int64_t kMostLocalBytes = 64 << 10;
/// Beyond this, vector code takes seconds to compile.
constexpr std::size_t kMostVaryingNodes = 4000;
/// One masked copy of a body of more nodes is nearly as fast as two copies, and compiles sooner.
constexpr std::size_t kLargeVectorBody = 200;
/// Without an instruction for it, a masked access is a branch for each lane. That is worth it only
/// to share a loop among so few lanes.
constexpr unsigned kMostBranchingLanes = 16;
/// More cheap statements than this take longer than testing the mask does.
constexpr std::size_t kMostTriflingStatements = 8;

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

SimdLoop planSimdLoop(const Function& function, const Stmt& loop, unsigned vectorBits) {
  SimdLoop simd{analyseSimd(function, loop)};
  if (simd.obstacle) return simd;
  const std::int64_t inOne = vectorBits / simd.laneBits;
  const std::int64_t fitting =
      kMostLocalBytes / std::max<std::int64_t>(localBytesPerLane(function, simd), 1);
  if (fitting < inOne) simd.obstacle = Remark{Remark::LargeLocals};
  if (simd.varying.size() > kMostVaryingNodes) simd.obstacle = Remark{Remark::LongCode};
  const int vectors = std::clamp(loop.unroll, 1, kMostVectorsAtOnce);
  simd.lanes = floorPowerOfTwo(std::min({inOne * vectors, fitting, kMostLanes}));
  simd.masksAll = simd.varying.size() > kLargeVectorBody && hasMaskedMoves(vectorBits, 1);
  simd.overlaps = simd.mayRepeat && simd.nonTemporal.empty() && !hasLoop(loop.body);
  simd.masksRemainder = hasMaskedMoves(vectorBits, simd.narrowestAccess) ||
                        (simd.lanes <= kMostBranchingLanes && hasLoop(loop.body));
  return simd;
}

bool isTrifling(std::span<const Stmt> statements) {
  const auto isSlow = [](Expr node) {
    return (node.op() >= Op::Div && node.op() <= Op::Mod) ||
           (node.op() == Op::Math && node.function() >= MathFunction::Sqrt &&
            node.function() <= MathFunction::Lgamma);
  };
  return statements.size() <= kMostTriflingStatements &&
         std::ranges::all_of(statements, [&](const Stmt& stmt) {
           const bool computes = stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Assign;
           return stmt.kind == StmtKind::Exit || (computes && !anyNode(stmt.operands[0], isSlow));
         });
}

}  // namespace ndk::middle
