#include "compiler/lower/gpu/unroll_and_jam.h"

#include <functional>

#include "compiler/lower/gpu/thread_map.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/transform/jam.h"

namespace ndk::middle {
namespace {

using namespace ir;

class Tiler {
 public:
  Tiler(Workspace& work, const Stage& stage, const GpuSchedule& schedule, const ThreadMap& map)
      : work_(work),
        stage_(stage),
        schedule_(schedule),
        map_(map),
        active_(work.context.boolean(true)),
        present_(active_),
        whole_(active_) {
    for (std::size_t k = 0; k < stage.axes.size(); ++k) place(k);
  }

  Block run() {
    Block body = stage_.body;
    substitute(body, indices_);
    maskEffects(body, active_);
    for (std::size_t k = 0; k < stage_.axes.size(); ++k) {
      body = jam(work_, body, map_[k].round, schedule_.tiles[k].repeat);
      body = jam(work_, body, map_[k].lane, schedule_.tiles[k].adjacent);
    }
    dropNeedlessRemaps(body);
    if (!whole_.is(1)) body = {makeIf(whole_, std::move(body), itemByItem())};
    if (!present_.is(1)) body = {makeIf(present_, std::move(body))};
    return body;
  }

 private:
  Expr groupOf(std::size_t k) const {
    return map_[k].group + map_[k].round * schedule_.tiles[k].threads;
  }
  Expr itemOf(std::size_t k) const {
    return groupOf(k) * schedule_.tiles[k].adjacent + map_[k].lane;
  }

  void place(std::size_t k) {
    const AxisTile& tile = schedule_.tiles[k];
    const Expr extent = stage_.axes[k].extent;
    Expr& index = indices_[stage_.axes[k].index] = itemOf(k);
    const bool masks = schedule_.isCooperative() || tile.repeat > 1;
    const bool fillsBlocks = extent.integer().value_or(1) % tile.perBlock() == 0 ||
                             (masks && work_.assume.require(eq(extent % tile.perBlock(), 0)));
    if (fillsBlocks) return;
    const bool fillsGroups = work_.isMultiple(extent, tile.adjacent);
    if (!schedule_.isCooperative()) present_ = present_ & lt(map_[k].group * tile.adjacent, extent);
    if (masks && fillsGroups) {
      const Expr groups = extent / tile.adjacent;
      active_ = active_ & lt(groupOf(k), groups);
      index = min(groupOf(k), groups - 1) * tile.adjacent + map_[k].lane;
    } else if (schedule_.isCooperative()) {
      active_ = active_ & lt(index, extent);
      index = min(index, extent - 1);
    } else if (!fillsGroups) {
      const Expr lastGroup = map_[k].group + (tile.repeat - 1) * tile.threads;
      whole_ = whole_ & le((lastGroup + 1) * tile.adjacent, extent);
    }
  }

  /// An index that is one of the tile's own items is in range.
  void dropNeedlessRemaps(Block& body) {
    ExprMap extents;
    for (std::size_t k = 0; k < stage_.axes.size(); ++k) {
      for (int round = 0; round < schedule_.tiles[k].repeat; ++round) {
        for (int lane = 0; lane < schedule_.tiles[k].adjacent; ++lane) {
          const ExprMap item{{map_[k].round, work_.integer(round)},
                             {map_[k].lane, work_.integer(lane)}};
          extents[work_.algebra.canonical(substitute(indices_[stage_.axes[k].index], item))] =
              stage_.axes[k].extent;
        }
      }
    }
    Rewriter drop([&](Expr node) {
      if (node.op() != Op::Remap) return node;
      const auto found = extents.find(work_.algebra.canonical(node[0]));
      const bool isInside =
          found != extents.end() && work_.assume.require(le(found->second, node[1]));
      return isInside ? node[0] : node;
    });
    mapUses(body, std::ref(drop));
  }

  Block itemByItem() {
    ExprMap indices;
    Expr exists = work_.context.boolean(true);
    for (std::size_t k = 0; k < stage_.axes.size(); ++k) {
      indices[stage_.axes[k].index] = itemOf(k);
      exists = exists & lt(itemOf(k), stage_.axes[k].extent);
    }
    Block body{makeIf(exists, freshCopy(work_.context, stage_.body, indices))};
    const auto loop = [&](Expr counter, int count) {
      if (count == 1) return substitute(body, {{counter, work_.integer(0)}});
      body = {makeFor(counter, work_.integer(0), work_.integer(count), work_.integer(1),
                      std::move(body))};
      body[0].unroll = 1;
    };
    for (std::size_t k = stage_.axes.size(); k-- > 0;) {
      loop(map_[k].lane, schedule_.tiles[k].adjacent);
      loop(map_[k].round, schedule_.tiles[k].repeat);
    }
    return body;
  }

  Workspace& work_;
  const Stage& stage_;
  const GpuSchedule& schedule_;
  const ThreadMap& map_;
  ExprMap indices_;
  Expr active_;   ///< The item is not a masked repeat.
  Expr present_;  ///< The thread has any item.
  Expr whole_;    ///< It has all those that are not masked.
};

}  // namespace

void unrollAndJam(Workspace& work, GpuLaunch& launch) {
  launch.stage.body = Tiler(work, launch.stage, launch.schedule, *launch.map).run();
  launch.stage.axes.clear();
}

}  // namespace ndk::middle
