#include "compiler/plan/products.h"

#include "compiler/analysis/contraction.h"
#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// With both axes this long, most of the threads of a tile have items.
constexpr int kShortestTiledAxis = 24;

/// A thin axis leaves much of each tile idle, but if the other is long there are still many tiles,
/// and each load of the long axis serves every item of the thin one.
constexpr int kShortestThinTiledAxis = 5;
constexpr int kShortestAxisBesideThin = 1024;

/// A shorter loop does not repay the copy to shared memory and its barriers.
constexpr int kFewestProductIterations = 8;

}  // namespace

bool fillsTiles(Workspace& work, const Dimension& a, const Dimension& b) {
  const Expr shorter = min(a.extent, b.extent), longer = max(a.extent, b.extent);
  return work.assume.prefer(
      le(kShortestTiledAxis, shorter) |
      (le(kShortestThinTiledAxis, shorter) & le(kShortestAxisBesideThin, longer)));
}

bool isLargeProduct(Workspace& work, const Stage& stage, Traffic& traffic, const Stmt& loop) {
  if (loop.kind != StmtKind::For) return false;
  const auto trips = tripsOf(work, loop).integer();
  if (trips && *trips < kFewestProductIterations) return false;
  for (std::size_t a = 0; a < stage.axes.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      if (!factorsOf(traffic, loop, stage.axes[a].index, stage.axes[b].index).empty() &&
          fillsTiles(work, stage.axes[a], stage.axes[b])) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace ndk::middle
