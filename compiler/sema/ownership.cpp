#include "compiler/sema/ownership.h"

#include <algorithm>
#include <functional>

#include "compiler/ir/algebra.h"
#include "compiler/sema/views.h"

namespace ndk::sema {
namespace {

/// The sets of axes whose items share the array of `place`, outermost first.
std::vector<ParallelAxes> axesSharing(const Context& cx, const Place& place) {
  std::vector<ParallelAxes> all(cx.nests.begin() + std::max(place.array->nestDepth, 0),
                                cx.nests.end());
  if (!cx.kernel[place.array->id].isOutput) return all;
  ParallelAxes ofKernel;
  for (const ir::Axis& axis : cx.kernel.axes)
    if (axis.marking != ir::Marking::Serial) ofKernel.axes.push_back(axis);
  all.insert(all.begin(), std::move(ofKernel));
  return all;
}

/// The position of the outermost set that has an axis which no index of `place` `names`.
std::optional<std::uint32_t> firstUnnamed(const Context& cx, const Place& place,
                                          const std::function<bool(Expr index, Expr axis)>& names) {
  const std::vector<Expr> indices = rootIndices(*place.array, place.indices);
  const auto isNamed = [&](Expr axis) {
    return std::ranges::any_of(indices, [&](Expr index) { return names(index, axis); });
  };
  for (const auto& [position, axes] : axesSharing(cx, place))
    if (!std::ranges::all_of(axes, isNamed, &ir::Axis::index)) return position;
  return std::nullopt;
}

/// True if `index` is a constant multiple of `axis`, plus something that no item changes.
bool stepsWith(Expr index, Expr axis) {
  ir::Algebra algebra(index.context());
  const Expr stride = algebra.strideOf(index, axis);
  return stride && stride.integer().value_or(0) != 0 &&
         algebra.canonical(index - stride * axis).isLaunchInvariant();
}

/// True if `index` is `axis`, but for sums and for constant factors.
bool isLinearIn(Expr index, Expr axis) {
  if (index.op() == ir::Op::Convert) return isLinearIn(index[0], axis);
  if (index.op() != ir::Op::Add && index.op() != ir::Op::Sub && index.op() != ir::Op::Mul)
    return index == axis;
  return isLinearIn(index[0], axis) != isLinearIn(index[1], axis);
}

UpdateGroup groupOf(const Context& cx, const Place& place, Combiner combiner, std::uint32_t axes) {
  return {.axes = axes,
          .array = cx.kernel[place.array->id].declaration.begin,
          .combine = combiner.combine,
          .func = combiner.func != nullptr ? combiner.func->name.range.begin : 0};
}

}  // namespace

bool isShared(const Context& cx, const Place& place) {
  return place && place.array && place.part == Place::Part::Whole &&
         (place.array->isCalleesOutput || place.array->nestDepth < std::ssize(cx.nests));
}

bool isItemsOwn(const Context& cx, const Place& place) {
  return !firstUnnamed(cx, place, std::equal_to());
}

bool stepsWithEachAxis(const Context& cx, const Place& place) {
  return !firstUnnamed(cx, place, stepsWith);
}

bool seemsItemsOwn(const Context& cx, const Place& place) {
  return isItemsOwn(cx, place) || (cx.nests.empty() && !firstUnnamed(cx, place, isLinearIn));
}

void noteAccumulation(Context& cx, const Place& place, Combiner combiner) {
  if (const auto axes = firstUnnamed(cx, place, std::equal_to()))
    cx.unit.updates.shared.insert(groupOf(cx, place, combiner, *axes));
}

bool claimPlainUpdate(Context& cx, const Place& place, Combiner combiner) {
  SharedUpdates& updates = cx.unit.updates;
  // Other statements must see the same in both walks.
  cx.places.noteStore(place.array->id);
  if (updates.accumulating.contains(place.range.begin)) return false;
  for (const ParallelAxes& axes : axesSharing(cx, place))
    updates.plain[groupOf(cx, place, combiner, axes.position)].insert(place.range.begin);
  return true;
}

}  // namespace ndk::sema
