#include "compiler/analysis/contraction.h"

#include <algorithm>

#include "compiler/analysis/loops.h"

namespace ndk::middle {

using namespace ir;

bool isIndexedBy(const Access& access, Expr variable) {
  return std::ranges::any_of(access.stmt->indices,
                             [&](Expr index) { return mentions(index, variable); });
}

std::vector<Access> factorsOf(Traffic& traffic, const Stmt& loop, Expr a, Expr b) {
  std::vector<Access> factors = traffic.accessesIn(loop);
  std::erase_if(factors, [&](const Access& access) {
    return access.isWrite() || access.isConditional || access.loops != std::vector{&loop} ||
           !traffic.moves(access, loop.results[0]) ||
           isIndexedBy(access, a) == isIndexedBy(access, b);
  });
  const auto along =
      std::ranges::count_if(factors, [&](const Access& access) { return isIndexedBy(access, a); });
  return along > 0 && along < std::ssize(factors) ? factors : std::vector<Access>();
}

bool fillsTiles(Workspace& work, const Dimension& a, const Dimension& b) {
  const Expr shorter = min(a.extent, b.extent), longer = max(a.extent, b.extent);
  return work.assume.prefer(le(24, shorter) | (le(5, shorter) & le(1024, longer)));
}

bool isLargeProduct(Workspace& work, const Stage& stage, Traffic& traffic, const Stmt& loop) {
  constexpr int kFewestRounds = 8;
  if (loop.kind != StmtKind::For ||
      tripsOf(work, loop).integer().value_or(kFewestRounds) < kFewestRounds)
    return false;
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
