#include "compiler/derivative/final_loads.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/derivative/elements.h"
#include "compiler/ir/algebra.h"
#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;
using LoopSpan = std::span<const Stmt* const>;

/// Beyond this many accesses to an array, comparing each with each takes too long.
constexpr std::size_t kMostAccesses = 128;

/// From which iteration of a loop on, counted from that of a load, a write misses its element.
enum class Misses : std::uint8_t { Never, FromNext, FromSame };

/// Values that the index of `loop` does not pass, at its start or at its end.
std::vector<Expr> limitsOf(const Stmt& loop, bool isAtStart) {
  const Expr begin = loop.operands[0], step = loop.operands[2];
  if (isAtStart) return {begin};
  Expr end = loop.operands[1];
  if (step.is(1) && end.op() == Op::Max && end[1] == begin) end = end[0];
  if (step.is(1) && end.op() == Op::Min) return {end[0] - 1, end[1] - 1};
  return {end - step};
}

class Comparison {
 public:
  explicit Comparison(const Draft& draft) : draft_(draft), algebra_(draft.context()) {}

  bool mayOverwrite(const Path& write, const Path& load) {
    const std::vector<const Stmt*> writes = write.loops(), loads = load.loops();
    for (std::size_t k = 0; k < std::min(writes.size(), loads.size()) && writes[k] == loads[k];
         ++k) {
      // Other items of a nest do not write what this one loads.
      if (draft_.isNest(*writes[k])) continue;
      const Misses misses = missesIn(std::span(writes).subspan(k), write, load);
      if (misses != Misses::FromNext) return misses == Misses::Never;
    }
    return &load < &write;
  }

 private:
  /// `loops` are those around the write, from the one in question inwards.
  Misses missesIn(LoopSpan loops, const Path& write, const Path& load) {
    Misses best = Misses::Never;
    const Modes modes = draft_.kernel[load.access->site].modes.value_or(Modes());
    if (loops[0]->kind != StmtKind::For || draft_.kernel[write.access->site].modes) return best;
    for (std::size_t dim = 0; dim < load.access->indices.size(); ++dim) {
      if (modes[dim] != Boundary::None && modes[dim] != Boundary::Constant) continue;
      for (const int sign : {1, -1}) {
        best = std::max(best, missesAbove(loops, write.access->indices[dim] * sign,
                                          load.access->indices[dim] * sign, load.loops()));
      }
    }
    return best;
  }

  /// Whether the written index stays above the loaded one, as the first of `loops` goes on.
  Misses missesAbove(LoopSpan loops, Expr written, Expr loaded, LoopSpan aroundLoad) {
    const Expr index = loops[0]->results[0];
    ExprSet others = changingIn(*loops[0]);
    others.erase(index);
    Misses best = Misses::Never;
    for (const Expr least : lowerBoundsOf(written, loops.subspan(1))) {
      const Expr stride = mentionsAny(least, others) ? Expr() : algebra_.strideOf(least, index);
      const std::int64_t rise =
          stride ? (stride * loops[0]->operands[2]).integer().value_or(-1) : -1;
      if (rise < 0) continue;
      for (const Expr gap : lowerBoundsOf(least - loaded, aroundLoad)) {
        if (gap.integer() && *gap.integer() > 0) return Misses::FromSame;
        if (gap.integer() && *gap.integer() > -rise) best = Misses::FromNext;
      }
    }
    return best;
  }

  /// Each holds for all the iterations of `loops`.
  std::vector<Expr> lowerBoundsOf(Expr value, LoopSpan loops) {
    std::vector<Expr> bounds{algebra_.canonical(value)};
    for (const Stmt* loop : loops | std::views::reverse) {
      if (loop->kind != StmtKind::For) continue;
      for (const Expr bound : std::exchange(bounds, {})) {
        const Expr stride = algebra_.strideOf(bound, loop->results[0]);
        if (!stride || !stride.integer()) continue;
        const bool isAtStart = stride.is(0) || (*stride.integer() > 0) == loop->operands[2].is(1);
        for (const Expr limit : limitsOf(*loop, isAtStart))
          bounds.push_back(algebra_.canonical(substitute(bound, {{loop->results[0], limit}})));
      }
    }
    return bounds;
  }

  const Draft& draft_;
  Algebra algebra_;
};

}  // namespace

ExprSet finalLoadsIn(const Draft& draft, const Stmt& loop, ArrayId array) {
  const std::vector<Path> paths = pathsTo({&loop, 1}, array);
  ExprSet results;
  if (paths.size() > kMostAccesses) return results;
  Comparison comparison(draft);
  for (const Path& load : paths) {
    const auto overwrites = [&](const Path& path) {
      return path.access->isWrite() && comparison.mayOverwrite(path, load);
    };
    if (load.access->kind == StmtKind::Load && std::ranges::none_of(paths, overwrites))
      results.insert(load.access->results[0]);
  }
  return results;
}

}  // namespace ndk::derivative
