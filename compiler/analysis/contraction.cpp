#include "compiler/analysis/contraction.h"

#include <algorithm>
#include <utility>

namespace ndk::middle {

using namespace ir;

bool isIndexedBy(const Access& access, Expr variable) {
  return std::ranges::any_of(access.stmt->indices,
                             [&](Expr index) { return mentions(index, variable); });
}

std::vector<LoopAccess> classifyAccesses(const Traffic& traffic, const Stmt& loop, Expr first,
                                         Expr second) {
  using enum IndexedBy;
  std::vector<LoopAccess> classified;
  for (Access& access : traffic.accessesIn(loop)) {
    const bool hasFirst = isIndexedBy(access, first), hasSecond = isIndexedBy(access, second);
    const IndexedBy axes = hasFirst ? (hasSecond ? Both : First) : (hasSecond ? Second : Neither);
    classified.push_back({std::move(access), axes});
  }
  return classified;
}

std::vector<Access> factorsOf(Traffic& traffic, const Stmt& loop, Expr a, Expr b) {
  std::vector<Access> factors;
  bool hasA = false, hasB = false;
  for (const auto& [access, axes] : classifyAccesses(traffic, loop, a, b)) {
    if (access.isWrite() || access.isConditional || access.loops != std::vector{&loop} ||
        !traffic.moves(access, loop.results[0]) || axes == IndexedBy::Neither ||
        axes == IndexedBy::Both)
      continue;
    (axes == IndexedBy::First ? hasA : hasB) = true;
    factors.push_back(access);
  }
  return hasA && hasB ? factors : std::vector<Access>();
}

bool isTransposed(Traffic& traffic, const Access& access, Expr other, Expr innermost) {
  return traffic.denseStride(access, other) == 1 && traffic.moves(access, innermost) &&
         !traffic.denseStride(access, innermost);
}

}  // namespace ndk::middle
