#include "compiler/lower/gpu/unroll_and_jam.h"

#include <functional>

#include "compiler/transform/jam.h"
#include "compiler/transform/mask_effects.h"

namespace ndk::middle {
namespace {

using namespace ir;

class TileJammer {
 public:
  TileJammer(Workspace& work, const Stage& stage, const GpuSchedule& schedule, const ThreadMap& map)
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
    maskEffects(work_, body, active_);
    for (std::size_t k = 0; k < stage_.axes.size(); ++k) {
      body = jam(work_, body, map_[k].repeat, schedule_.tiles[k].repeat);
      body = jam(work_, body, map_[k].element, schedule_.tiles[k].adjacent);
    }
    dropNeedlessRemaps(body);
    if (!whole_.is(1)) body = {makeIf(whole_, std::move(body), itemByItem())};
    if (!present_.is(1)) body = {makeIf(present_, std::move(body))};
    return body;
  }

 private:
  Expr packetOf(std::size_t k) const {
    return map_[k].packet + map_[k].repeat * schedule_.tiles[k].threads;
  }
  Expr itemOf(std::size_t k) const {
    return packetOf(k) * schedule_.tiles[k].adjacent + map_[k].element;
  }

  /// Sets the index of axis `k`, and how a thread deals with its end.
  void place(std::size_t k) {
    const AxisTile& tile = schedule_.tiles[k];
    const Expr extent = stage_.axes[k].extent;
    Expr& index = indices_[stage_.axes[k].index] = itemOf(k);
    const bool masks = schedule_.isCooperative() || tile.repeat > 1;
    const bool fillsBlocks = extent.integer().value_or(1) % tile.perBlock() == 0 ||
                             (masks && work_.assume.require(eq(extent % tile.perBlock(), 0)));
    if (fillsBlocks) return;
    const bool fillsPackets = work_.isMultiple(extent, tile.adjacent);
    if (!schedule_.isCooperative())
      present_ = present_ & lt(map_[k].packet * tile.adjacent, extent);
    if (masks && fillsPackets) {
      const Expr packets = extent / tile.adjacent;
      active_ = active_ & lt(packetOf(k), packets);
      index = min(packetOf(k), packets - 1) * tile.adjacent + map_[k].element;
    } else if (schedule_.isCooperative()) {
      active_ = active_ & lt(index, extent);
      index = min(index, extent - 1);
    } else if (!fillsPackets) {
      const Expr lastPacket = map_[k].packet + (tile.repeat - 1) * tile.threads;
      whole_ = whole_ & le((lastPacket + 1) * tile.adjacent, extent);
    }
  }

  /// An index that is one of the tile's own items is in range.
  void dropNeedlessRemaps(Block& body) {
    ExprMap extents;
    for (std::size_t k = 0; k < stage_.axes.size(); ++k) {
      for (int repeat = 0; repeat < schedule_.tiles[k].repeat; ++repeat) {
        for (int element = 0; element < schedule_.tiles[k].adjacent; ++element) {
          const ExprMap item{{map_[k].repeat, work_.integer(repeat)},
                             {map_[k].element, work_.integer(element)}};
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

  /// For a thread whose tile crosses the end of an axis.
  Block itemByItem() {
    ExprMap indices;
    Expr exists = work_.context.boolean(true);
    for (std::size_t k = 0; k < stage_.axes.size(); ++k) {
      indices[stage_.axes[k].index] = itemOf(k);
      exists = exists & lt(itemOf(k), stage_.axes[k].extent);
    }
    Block body{makeIf(exists, freshCopy(work_.context, stage_.body, indices))};
    const auto loop = [&](Expr induction, int count) {
      if (count == 1) return substitute(body, {{induction, work_.integer(0)}});
      body = {makeFor(induction, work_.integer(0), work_.integer(count), work_.integer(1),
                      std::move(body))};
      body[0].unroll = 1;
    };
    for (std::size_t k = stage_.axes.size(); k-- > 0;) {
      loop(map_[k].element, schedule_.tiles[k].adjacent);
      loop(map_[k].repeat, schedule_.tiles[k].repeat);
    }
    return body;
  }

  Workspace& work_;
  const Stage& stage_;
  const GpuSchedule& schedule_;
  const ThreadMap& map_;
  ExprMap indices_;
  Expr active_;   ///< The item is not a masked copy of the last one.
  Expr present_;  ///< The thread has any item.
  Expr whole_;    ///< It has all those that are not masked.
};

}  // namespace

void unrollAndJam(Workspace& work, GpuLaunch& launch) {
  launch.stage.body = TileJammer(work, launch.stage, launch.schedule, *launch.map).run();
  launch.stage.axes.clear();
}

}  // namespace ndk::middle
