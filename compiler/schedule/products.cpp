#include "compiler/schedule/products.h"

#include <algorithm>

#include "compiler/schedule/loops.h"

namespace ndk::schedule {

using namespace ir;

bool isIndexedBy(const Stream& stream, Expr variable) {
  return std::ranges::any_of(stream.access->indices,
                             [&](Expr index) { return mentions(index, variable); });
}

std::vector<Stream> factorsOf(Traffic& traffic, const Stmt& loop, Expr a, Expr b) {
  std::vector<Stream> factors = traffic.streamsIn(loop);
  std::erase_if(factors, [&](const Stream& stream) {
    return stream.isWrite() || stream.isConditional || stream.loops != std::vector{&loop} ||
           !traffic.moves(stream, loop.results[0]) ||
           isIndexedBy(stream, a) == isIndexedBy(stream, b);
  });
  const auto along =
      std::ranges::count_if(factors, [&](const Stream& stream) { return isIndexedBy(stream, a); });
  return along > 0 && along < std::ssize(factors) ? factors : std::vector<Stream>();
}

bool fillsTiles(Workspace& work, const Dimension& a, const Dimension& b) {
  const Expr shorter = min(a.extent, b.extent), longer = max(a.extent, b.extent);
  return work.assume.prefer(le(24, shorter) | (le(5, shorter) & le(1024, longer)));
}

bool isLargeProduct(Workspace& work, const Nest& nest, Traffic& traffic, const Stmt& loop) {
  constexpr int kFewestRounds = 8;
  if (loop.kind != StmtKind::For ||
      tripsOf(work, loop).integer().value_or(kFewestRounds) < kFewestRounds)
    return false;
  for (std::size_t a = 0; a < nest.axes.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      if (!factorsOf(traffic, loop, nest.axes[a].index, nest.axes[b].index).empty() &&
          fillsTiles(work, nest.axes[a], nest.axes[b])) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace ndk::schedule
