#include "compiler/plan/gpu/long_rows.h"

#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/gpu/hardware.h"
#include "compiler/plan/gpu/occupancy.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// With fewer iterations in all, the three launches that this adds would be much of the time.
constexpr int kFewestIterations = 1 << 19;
/// A row is long if it has this many times the mean, and would keep its warp waiting.
constexpr int kLongOverMean = 4;
/// A shorter row does not keep a warp of its own busy.
constexpr int kShortestLongRow = 64;
/// A warp takes two steps through such a piece.
constexpr int kPiece = 256;
/// Bounds the sums of all the pieces.
constexpr int kMostPartialSums = 1 << 25;

}  // namespace

std::optional<LongRows> chooseLongRows(Workspace& work, const std::vector<Dimension>& rows,
                                       const std::vector<Dimension>& others, const Stmt& loop) {
  const Expr count = work.itemCount(rows), width = max(work.itemCount(others), 1);
  const Expr mean = typicalTrips(work, {{work.newIndex("row"), count}}, loop),
             total = max(mean + 1, 1) * count;
  const Expr warps = workToReach(work, Occupancy::Full) / kWarp;
  // Rows that all start at one place are padded to one length, so none is far above the mean.
  const bool isPadded =
      loop.operands[0].isLaunchInvariant() &&
      !anyStmt(loop.body, [&](const Stmt& stmt) { return walksFromOwnPlace(loop, stmt); });
  if (mean.integer() || !work.assume.prefer(le(kFewestIterations, total * width)) ||
      (isPadded && !work.assume.prefer(lt(count * width * kLongOverMean, warps))) ||
      !work.assume.require(le(count, kNarrowLimit)))
    return std::nullopt;
  LongRows plan{.meanLength = mean, .piece = work.tuned("piece", kPiece)};
  const Expr share = total * ceilDiv(width, kWarp) * kLongOverMean / warps;
  plan.limit = max(min(mean * kLongOverMean, share), work.tuned("piece", kShortestLongRow));
  plan.capacity =
      max(min(2 * total / plan.piece + total / plan.limit, kMostPartialSums / width), 1);
  plan.workers = min(max(warps / ceilDiv(width, kWarp), 1), plan.capacity);
  return plan;
}

Expr piecesOf(const LongRows& plan, Expr length) {
  const Expr root =
      convert(math(MathFunction::Sqrt, std::array{convert(length, Type::Float32)}), Type::Int32);
  return min(ceilDiv(length, plan.piece), convert(root, Type::Int64) / 2 + 1);
}

}  // namespace ndk::middle
