#include "compiler/lower/gpu/thread_map.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The most blocks that a grid can have along x, and along y or z.
constexpr std::int64_t kMaxGridX = (std::int64_t{1} << 31) - 1;
constexpr std::int64_t kMaxGridY = 65535;

}  // namespace

ThreadMap::ThreadMap(Workspace& work, const Stage& stage, const GpuSchedule& schedule)
    : work_(work), schedule_(schedule), places_(stage.axes.size()) {
  thread_ = define("thread", convert(work.context.threadIndex(), Type::Int64),
                   {{0, schedule.threads() - 1}});
  const std::vector<Expr> blocks = numberBlocks(stage);
  int stride = schedule.group.isInnermost ? schedule.group.lanes : 1;
  for (std::size_t k = stage.axes.size(); k-- > 0;) {
    const AxisTile& tile = schedule.tiles[k];
    const std::string& name = stage.axes[k].index.name();
    const bool isNarrow = work.assume.require(le(stage.axes[k].extent, kNarrowLimit));
    const auto bounded = [&](int unit) {
      return isNarrow ? std::optional(Interval{0, (kNarrowLimit + tile.perBlock()) / unit})
                      : std::nullopt;
    };
    AxisPlace& place = places_[k];
    const Expr block = define(name + "_block", blocks[k], bounded(tile.perBlock()));
    place.origin = block * tile.perBlock();
    place.position = digit(name + "_thread", stride, tile.threads);
    place.packet = define(name + "_packet", block * (tile.threads * tile.repeat) + place.position,
                          bounded(tile.adjacent));
    place.repeat = work.newIndex(name + "_repeat");
    place.element = work.newIndex(name + "_element");
    stride *= tile.threads;
  }
  groupLane_ = digit("group_lane", schedule.laneStride(), schedule.group.lanes);
}

Expr ThreadMap::define(std::string name, Expr value, std::optional<Interval> bounds) {
  if (value.integer()) return value;
  const Expr variable = middle::define(definitions_, std::move(name), value);
  if (bounds) work_.bounds[variable] = *bounds;
  return variable;
}

Expr ThreadMap::digit(std::string name, int stride, int count) {
  const Expr shifted = thread_ / stride;
  const bool isLast = stride * count >= schedule_.threads() && count > 1;
  return define(std::move(name), isLast ? shifted : shifted % count, {{0, count - 1}});
}

Expr ThreadMap::local(std::size_t axis) const {
  const AxisTile& tile = schedule_.tiles[axis];
  const AxisPlace& place = places_[axis];
  return (place.position + place.repeat * tile.threads) * tile.adjacent + place.element;
}

// The outer axes take the grid's y and z while they fit, which saves each thread a division.
std::vector<Expr> ThreadMap::numberBlocks(const Stage& stage) {
  std::vector<Expr> blocks(stage.axes.size(), work_.integer(0)), counts;
  std::vector<std::size_t> packed;
  for (std::size_t k = 0; k < stage.axes.size(); ++k) {
    counts.push_back(ceilDiv(stage.axes[k].extent, schedule_.tiles[k].perBlock()));
    if (!counts[k].is(1)) packed.push_back(k);
  }
  const auto blockIndex = [&](int dim) {
    return convert(work_.context.blockIndex(dim), Type::Int64);
  };
  for (int dim = packed.size() > 2 ? 2 : 1; dim > 0 && packed.size() > 1; --dim) {
    if (!work_.assume.require(le(counts[packed[0]], kMaxGridY))) break;
    grid_[dim] = counts[packed[0]];
    blocks[packed[0]] = blockIndex(dim);
    packed.erase(packed.begin());
  }
  Expr total = work_.integer(1), rest = blockIndex(0);
  for (const std::size_t k : packed) total = total * counts[k];
  grid_[0] = total;
  if (!work_.assume.require(le(total, kMaxGridX))) {
    tileLoop_ = {work_.newIndex("tile"), total};
    grid_[0] = min(total, kMaxGridX);
    rest = tileLoop_->index;
  }
  for (std::size_t k = packed.size(); k-- > 0;) {
    const Expr count = counts[packed[k]];
    blocks[packed[k]] = k == 0 ? rest : rest - rest / count * count;
    rest = rest / count;
  }
  return blocks;
}

void ThreadMap::finish(Launch& launch) const {
  launch.grid = grid_;
  launch.threads = schedule_.threads();
  launch.residentBlocks = std::max(schedule_.residentBlocks, launch.stage.residentBlocks);
  Block& body = launch.stage.body;
  body.insert(body.begin(), definitions_.begin(), definitions_.end());
  if (!tileLoop_) return;
  if (contains(body, StmtKind::Barrier)) body.push_back(makeBarrier());
  const Expr first = convert(work_.context.blockIndex(0), Type::Int64);
  body = {makeFor(tileLoop_->index, first, tileLoop_->extent, work_.integer(kMaxGridX),
                  std::move(body))};
  body[0].unroll = 1;
}

std::vector<Dimension> ThreadMap::freeDimensions(bool withStandIns) const {
  std::vector<Dimension> dimensions;
  if (tileLoop_) dimensions.push_back(*tileLoop_);
  for (std::size_t k = 0; withStandIns && k < places_.size(); ++k) {
    dimensions.push_back({places_[k].repeat, work_.integer(schedule_.tiles[k].repeat)});
    dimensions.push_back({places_[k].element, work_.integer(schedule_.tiles[k].adjacent)});
  }
  return dimensions;
}

}  // namespace ndk::middle
