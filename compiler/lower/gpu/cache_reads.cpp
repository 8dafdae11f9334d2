#include "compiler/lower/gpu/cache_reads.h"

#include <algorithm>
#include <array>
#include <functional>

#include "compiler/analysis/loops.h"
#include "compiler/ir/cost.h"
#include "compiler/lower/gpu/thread_map.h"
#include "compiler/plan/gpu/schedule.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// One direction of a staged tile: an axis, or the rounds of a loop.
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
    forEachElement([&](Expr row, Expr column, int lane) {
      Element element = elementOf(load_);
      const ExprMap place{{slow.variable, clamped(slow, row, 1)},
                          {fast.variable, clamped(fast, column, width_) + lane}};
      for (Expr& index : element.indices) index = substitute(index, place);
      const Expr value = load(work_, out, std::move(element));
      out.push_back(makeAssign(cells_[next++], value));
    });
  }

  void publish(Block& out) {
    Block stores;
    std::size_t next = 0;
    forEachElement([&](Expr row, Expr column, int lane) {
      std::vector<Expr> indices{row, column + lane};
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

  int widthFor(int perThread) {
    const Side& side = sides_[fast_];
    if (!isContiguousAlong(side)) return 1;
    int width = std::min({16 / sizeOf(work_[load_.array].type), perThread, side.length});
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
      for (int group = 0; group * width_ < sides_[fast_].length; group += across_) {
        for (int lane = 0; lane < width_; ++lane)
          visit(row_ + row, (column_ + group) * width_, lane);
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
  std::vector<Expr> cells_;
};

/// A round is repeated for each of a thread's items already. A thousand copies of a store, a branch
/// or a math function gain nothing, and take the driver many seconds to compile.
int roundsWrittenOut(const Block& round, int depth) {
  const bool isBulky = anyStmt(round, [](const Stmt& stmt) {
    const auto isCostly = [](Expr operand) { return costOf(operand) >= Cost::Iterated; };
    return stmt.isWrite() || !stmt.body.empty() || std::ranges::any_of(stmt.operands, isCostly);
  });
  return isBulky ? 1 : round.size() <= 12 ? depth : 2;
}

class Stager {
 public:
  Stager(Workspace& work, const Stage& stage, const GpuSchedule& schedule, ThreadMap& map)
      : work_(work),
        stage_(stage),
        schedule_(schedule),
        staging_(*schedule.staging),
        map_(map),
        last_(stage.axes.size() - 1) {
    for (std::size_t k = 0; k < last_; ++k) {
      if (k != staging_.across) blockIndices_[stage.axes[k].index] = map[k].origin;
    }
  }

  /// One padding word a row keeps a column's elements in different banks.
  void stageOnce(Block& body) {
    replaceLoads(body, [&](const Stmt& load) {
      return TileCopy(work_, map_, load, {sideOf(last_), sideOf(staging_.across)},
                      std::max(4 / sizeOf(load.results[0].type()), 1), schedule_.threads());
    });
    Block fill;
    for (TileCopy& copy : copies_) copy.declare(fill);
    for (TileCopy& copy : copies_) copy.fetch({}, fill);
    for (TileCopy& copy : copies_) copy.publish(fill);
    fill.push_back(makeBarrier());
    body.insert(body.begin(), cooperatively(std::move(fill)));
  }

  Block stageLoop(Stmt loop) {
    const int depth = staging_.depth;
    const Expr begin = loop.operands[0], trips = tripsOf(work_, loop),
               tiles = ceilDiv(trips, depth);
    const Expr tile = work_.newIndex("tile"), round = work_.newIndex("round"),
               origin = begin + tile * depth;
    const auto forBlock = [&](Expr expr) { return substitute(expr, blockIndices_); };
    const Side rounds{loop.results[0], forBlock(origin), forBlock(begin + trips), depth, round};
    replaceLoads(loop.body, [&](const Stmt& load) {
      const auto usesLast = [&](Expr index) { return mentions(index, stage_.axes[last_].index); };
      const Side axis =
          sideOf(std::ranges::any_of(load.indices, usesLast) ? last_ : staging_.across);
      return TileCopy(work_, map_, load, {rounds, axis}, 16 / sizeOf(load.results[0].type()),
                      schedule_.threads());
    });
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

    substitute(loop.body, {{loop.results[0], origin + round}});
    const auto roundsUpTo = [&](Expr count, int unroll) {
      Block block{makeFor(round, work_.integer(0), count, work_.integer(1), loop.body)};
      block[0].unroll = unroll;
      return freshCopy(work_.context, block);
    };
    Block compute = roundsUpTo(work_.integer(depth), roundsWrittenOut(loop.body, depth));
    if (!work_.isMultiple(trips, depth)) {
      const Expr left = trips - tile * depth;
      compute = {makeIf(le(depth, left), std::move(compute), roundsUpTo(min(left, depth), 1))};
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

  void replaceLoads(Block& block, const std::function<TileCopy(const Stmt&)>& makeCopy) {
    for (Stmt& stmt : block) {
      if (stmt.kind != StmtKind::Load || !staging_.loads.contains(stmt.results[0])) continue;
      work_.remark({Remark::CachedRead, stmt.site});
      for (Expr& index : stmt.indices) index = substitute(index, blockIndices_);
      stmt = copies_.emplace_back(makeCopy(stmt)).read();
    }
  }

  static Stmt cooperatively(Block body) {
    return {.kind = StmtKind::CooperativeCopy, .body = std::move(body)};
  }

  Workspace& work_;
  const Stage& stage_;
  const GpuSchedule& schedule_;
  const Staging& staging_;
  ThreadMap& map_;
  std::size_t last_;
  ExprMap blockIndices_;  ///< The axes along which a block has one item.
  std::vector<TileCopy> copies_;
};

}  // namespace

void cacheReads(Workspace& work, GpuLaunch& launch) {
  const GpuSchedule& schedule = launch.schedule;
  if (!schedule.staging) return;
  Stage& stage = launch.stage;
  Stager stager(work, stage, schedule, *launch.map);
  const Expr counter = schedule.staging->counter;
  if (!counter) stager.stageOnce(stage.body);
  expandStmts(stage.body, [&](Stmt stmt, Block& out) {
    if (stmt.kind != StmtKind::For || stmt.results[0] != counter)
      return out.push_back(std::move(stmt));
    append(out, stager.stageLoop(std::move(stmt)));
  });
}

}  // namespace ndk::middle
