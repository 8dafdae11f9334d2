#include "compiler/lower/gpu/cache_reads.h"

#include <algorithm>
#include <array>

#include "compiler/analysis/loops.h"
#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// One direction of a cached tile: an axis, or the iterations of a loop.
struct Side {
  Expr variable;
  Expr origin;  ///< The tile's first value of the variable.
  Expr end;     ///< The first value that no item has.
  int length = 1;
  Expr local;  ///< Where in the tile an item reads.
};

/// Moves one load's tile from global memory, through registers, to shared memory.
class TileCopy {
 public:
  /// `sides[1]` is the fast direction in shared memory.
  TileCopy(Workspace& work, ThreadMap& map, Stmt load, std::array<Side, 2> sides, int padding,
           int threads)
      : work_(work), load_(std::move(load)), sides_(sides) {
    const Array source = work[load_.array];
    fast_ = isContiguousAlong(sides_[0]) && !isContiguousAlong(sides_[1]) ? 0 : 1;
    const int elements = sides_[0].length * sides_[1].length;
    width_ = widthFor(std::max(elements / threads, 1));
    across_ = std::min(sides_[fast_].length / width_, threads);
    down_ = threads / across_;
    column_ = map.digit("copy_column", 1, across_);
    row_ = map.digit("copy_row", across_, down_);
    tile_ =
        work.addArray(source.name + "_tile", source.type, Space::Shared,
                      {work.integer(sides_[0].length), work.integer(sides_[1].length + padding)});
    forEachElement([&](Expr, Expr, int) {
      cells_.push_back(work.context.mutableVariable(source.name, source.type));
    });
  }

  Stmt read() const {
    return makeLoad(load_.results[0], {tile_, {sides_[0].local, sides_[1].local}});
  }

  void declare(Block& out) const {
    for (const Expr cell : cells_)
      out.push_back(makeLet(cell, work_.context.integer(0, cell.type())));
  }

  /// Past the end of a side, the last values are fetched again; no item uses them.
  void fetch(const ExprMap& origins, Block& out) {
    const Side &fast = sides_[fast_], &slow = sides_[1 - fast_];
    const auto clamped = [&](const Side& side, Expr offset, int width) {
      const Expr value = substitute(side.origin, origins) + offset;
      const bool staysInside =
          down_ <= slow.length && work_.isMultiple(side.end - side.origin, side.length);
      return staysInside ? value : min(value, side.end - width);
    };
    std::size_t next = 0;
    forEachElement([&](Expr row, Expr column, int element) {
      Element source = elementOf(load_);
      const ExprMap place{{slow.variable, clamped(slow, row, 1)},
                          {fast.variable, clamped(fast, column, width_) + element}};
      for (Expr& index : source.indices) index = substitute(index, place);
      const Expr value = load(work_, out, std::move(source));
      out.push_back(makeAssign(cells_[next++], value));
    });
  }

  /// Stores what was fetched last into the tile.
  void publish(Block& out) {
    Block stores;
    std::size_t next = 0;
    forEachElement([&](Expr row, Expr column, int element) {
      std::vector<Expr> indices{row, column + element};
      if (fast_ == 0) std::swap(indices[0], indices[1]);
      stores.push_back(makeStore({tile_, std::move(indices)}, cells_[next++]));
    });
    const int rows = sides_[1 - fast_].length;
    append(out,
           down_ <= rows ? std::move(stores) : Block{makeIf(lt(row_, rows), std::move(stores))});
  }

 private:
  bool isContiguousAlong(const Side& side) {
    const Expr stride =
        work_.algebra.strideOf(work_.offsetOf(load_.array, load_.indices), side.variable);
    return stride && stride.is(1);
  }

  /// The longest packet that is aligned, and leaves every thread one.
  int widthFor(int perThread) {
    const Side& side = sides_[fast_];
    if (!isContiguousAlong(side)) return 1;
    int width =
        std::min({kWidestAccessBytes / sizeOf(work_[load_.array].type), perThread, side.length});
    const auto isAligned = [&] {
      const Expr offset =
          substitute(work_.offsetOf(load_.array, load_.indices), {{side.variable, side.origin}});
      return work_.isMultiple(side.end - side.origin, width) &&
             work_.isAligned(load_.array, offset, width);
    };
    while (width > 1 && !isAligned()) width /= 2;
    return width;
  }

  template <class Visit>
  void forEachElement(const Visit& visit) {
    for (int row = 0; row < sides_[1 - fast_].length; row += down_) {
      for (int packet = 0; packet * width_ < sides_[fast_].length; packet += across_) {
        for (int element = 0; element < width_; ++element)
          visit(row_ + row, (column_ + packet) * width_, element);
      }
    }
  }

  Workspace& work_;
  Stmt load_;
  std::array<Side, 2> sides_;
  std::size_t fast_ = 1;  ///< The side that is contiguous in global memory.
  int width_ = 1;
  int across_ = 1;  ///< Threads along that side.
  int down_ = 1;
  Expr column_;
  Expr row_;
  ArrayId tile_ = ArrayId::None;
  std::vector<Expr> cells_;  ///< The registers that hold a thread's part of the tile.
};

class ReadCacher {
 public:
  ReadCacher(Workspace& work, const Stage& stage, const GpuSchedule& schedule, ThreadMap& map)
      : work_(work),
        stage_(stage),
        schedule_(schedule),
        cache_(*schedule.cache),
        map_(map),
        last_(stage.axes.size() - 1) {
    for (std::size_t k = 0; k < last_; ++k) {
      if (k != cache_.across) blockIndices_[stage.axes[k].index] = map[k].origin;
    }
  }

  /// Fills the tiles of a transpose ahead of `body`.
  void cacheOnce(Block& body) {
    replaceLoads(body, sideOf(last_));
    Block fill;
    for (TileCopy& copy : copies_) copy.declare(fill);
    for (TileCopy& copy : copies_) copy.fetch({}, fill);
    for (TileCopy& copy : copies_) copy.publish(fill);
    fill.push_back(makeBarrier());
    body.insert(body.begin(), cooperatively(std::move(fill)));
  }

  /// Runs `loop` tile by tile.
  Block cacheLoop(Stmt loop) {
    const int depth = cache_.depth;
    const Expr begin = loop.operands[0], trips = tripsOf(work_, loop),
               tiles = ceilDiv(trips, depth);
    const Expr tile = work_.newIndex("tile"), iteration = work_.newIndex("iteration"),
               origin = begin + tile * depth;
    const auto forBlock = [&](Expr expr) { return substitute(expr, blockIndices_); };
    const Side iterations{loop.results[0], forBlock(origin), forBlock(begin + trips), depth,
                          iteration};
    replaceLoads(loop.body, iterations);
    Block start, first, turn{makeBarrier()}, next;
    for (TileCopy& copy : copies_) {
      copy.declare(start);
      copy.fetch({{tile, work_.integer(0)}}, first);
      copy.publish(turn);
      copy.fetch({{tile, tile + 1}}, next);
    }
    start.push_back(makeIf(lt(0, forBlock(tiles)), std::move(first)));
    turn.push_back(makeBarrier());
    turn.push_back(makeIf(lt(tile + 1, forBlock(tiles)), std::move(next)));

    substitute(loop.body, {{loop.results[0], origin + iteration}});
    const auto iterationsUpTo = [&](Expr count, int unroll) {
      Block block{makeFor(iteration, work_.integer(0), count, work_.integer(1), loop.body)};
      block[0].unroll = unroll;
      return freshCopy(work_.context, block);
    };
    Block compute = iterationsUpTo(work_.integer(depth), cache_.unroll);
    if (!work_.isMultiple(trips, depth)) {
      const Expr left = trips - tile * depth;
      compute = {makeIf(le(depth, left), std::move(compute), iterationsUpTo(min(left, depth), 1))};
    }
    compute.insert(compute.begin(), cooperatively(std::move(turn)));
    Block out{cooperatively(std::move(start)),
              makeFor(tile, work_.integer(0), tiles, work_.integer(1), std::move(compute))};
    out.back().unroll = 1;
    return out;
  }

 private:
  Side sideOf(std::size_t axis) const {
    return {stage_.axes[axis].index, map_[axis].origin, stage_.axes[axis].extent,
            schedule_.tiles[axis].perBlock(), map_.local(axis)};
  }

  /// Gives each cached load a tile, which has a row for each place along `rows`.
  void replaceLoads(Block& block, const Side& rows) {
    for (Stmt& stmt : block) {
      if (stmt.kind != StmtKind::Load) continue;
      const auto cached = std::ranges::find(cache_.loads, stmt.results[0], &CachedLoad::result);
      if (cached == cache_.loads.end()) continue;
      work_.remark({Remark::CachedRead, stmt.site});
      for (Expr& index : stmt.indices) index = substitute(index, blockIndices_);
      const std::array sides{rows, sideOf(cached->axis)};
      copies_.emplace_back(work_, map_, stmt, sides, cached->padding, schedule_.threads());
      stmt = copies_.back().read();
    }
  }

  static Stmt cooperatively(Block body) {
    return {.kind = StmtKind::CooperativeCopy, .body = std::move(body)};
  }

  Workspace& work_;
  const Stage& stage_;
  const GpuSchedule& schedule_;
  const CachedReads& cache_;
  ThreadMap& map_;
  std::size_t last_;
  ExprMap blockIndices_;  ///< The axes along which a block has one item.
  std::vector<TileCopy> copies_;
};

}  // namespace

void cacheReads(Workspace& work, GpuLaunch& launch) {
  const GpuSchedule& schedule = launch.schedule;
  if (!schedule.cache) return;
  Stage& stage = launch.stage;
  ReadCacher cacher(work, stage, schedule, *launch.map);
  const Expr induction = schedule.cache->induction;
  if (!induction) cacher.cacheOnce(stage.body);
  expandStmts(stage.body, [&](Stmt stmt, Block& out) {
    if (stmt.kind != StmtKind::For || stmt.results[0] != induction)
      return out.push_back(std::move(stmt));
    append(out, cacher.cacheLoop(std::move(stmt)));
  });
}

}  // namespace ndk::middle
