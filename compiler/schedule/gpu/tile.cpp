#include "compiler/schedule/gpu/tile.h"

#include "compiler/schedule/jam.h"

namespace ndk::schedule {
namespace {

using namespace ir;

class Tiler {
 public:
  Tiler(Workspace& work, const Nest& nest, const GpuPlan& plan, const ThreadMap& map)
      : work_(work),
        nest_(nest),
        plan_(plan),
        map_(map),
        active_(work.context.boolean(true)),
        present_(active_),
        whole_(active_) {
    for (std::size_t k = 0; k < nest.axes.size(); ++k) place(k);
  }

  Block run() {
    Block body = nest_.body;
    substitute(body, indices_);
    maskEffects(body, active_);
    for (std::size_t k = 0; k < nest_.axes.size(); ++k) {
      body = jam(work_, body, map_[k].round, plan_.tiles[k].repeat);
      body = jam(work_, body, map_[k].lane, plan_.tiles[k].adjacent);
    }
    dropNeedlessRemaps(body);
    if (!whole_.is(1)) body = {makeIf(whole_, std::move(body), itemByItem())};
    if (!present_.is(1)) body = {makeIf(present_, std::move(body))};
    return body;
  }

 private:
  Expr groupOf(std::size_t k) const {
    return map_[k].group + map_[k].round * plan_.tiles[k].threads;
  }
  Expr itemOf(std::size_t k) const { return groupOf(k) * plan_.tiles[k].adjacent + map_[k].lane; }

  void place(std::size_t k) {
    const AxisTile& tile = plan_.tiles[k];
    const Expr extent = nest_.axes[k].extent;
    Expr& index = indices_[nest_.axes[k].index] = itemOf(k);
    const bool masks = plan_.isCooperative() || tile.repeat > 1;
    const bool fillsBlocks = extent.integer().value_or(1) % tile.perBlock() == 0 ||
                             (masks && work_.assume.require(eq(extent % tile.perBlock(), 0)));
    if (fillsBlocks) return;
    const bool fillsGroups = work_.isMultiple(extent, tile.adjacent);
    if (!plan_.isCooperative()) present_ = present_ & lt(map_[k].group * tile.adjacent, extent);
    if (masks && fillsGroups) {
      const Expr groups = extent / tile.adjacent;
      active_ = active_ & lt(groupOf(k), groups);
      index = min(groupOf(k), groups - 1) * tile.adjacent + map_[k].lane;
    } else if (plan_.isCooperative()) {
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
    for (std::size_t k = 0; k < nest_.axes.size(); ++k) {
      for (int round = 0; round < plan_.tiles[k].repeat; ++round) {
        for (int lane = 0; lane < plan_.tiles[k].adjacent; ++lane) {
          const ExprMap item{{map_[k].round, work_.integer(round)},
                             {map_[k].lane, work_.integer(lane)}};
          extents[work_.algebra.canonical(substitute(indices_[nest_.axes[k].index], item))] =
              nest_.axes[k].extent;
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
    for (std::size_t k = 0; k < nest_.axes.size(); ++k) {
      indices[nest_.axes[k].index] = itemOf(k);
      exists = exists & lt(itemOf(k), nest_.axes[k].extent);
    }
    Block body{makeIf(exists, freshCopy(work_.context, nest_.body, indices))};
    const auto loop = [&](Expr counter, int count) {
      if (count == 1) return substitute(body, {{counter, work_.integer(0)}});
      body = {makeFor(counter, work_.integer(0), work_.integer(count), work_.integer(1),
                      std::move(body))};
      body[0].unroll = 1;
    };
    for (std::size_t k = nest_.axes.size(); k-- > 0;) {
      loop(map_[k].lane, plan_.tiles[k].adjacent);
      loop(map_[k].round, plan_.tiles[k].repeat);
    }
    return body;
  }

  Workspace& work_;
  const Nest& nest_;
  const GpuPlan& plan_;
  const ThreadMap& map_;
  ExprMap indices_;
  Expr active_;   ///< The item is not a masked repeat.
  Expr present_;  ///< The thread has any item.
  Expr whole_;    ///< It has all those that are not masked.
};

}  // namespace

Block tileItems(Workspace& work, const Nest& nest, const GpuPlan& plan, const ThreadMap& map) {
  return Tiler(work, nest, plan, map).run();
}

}  // namespace ndk::schedule
