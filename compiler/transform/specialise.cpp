#include "compiler/transform/specialise.h"

#include <algorithm>

#include "compiler/analysis/trip_counts.h"
#include "compiler/transform/fix_small_sizes.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The fills count too: a kernel with few items may have a large output.
bool hasLittleWork(Workspace& work, const Stage& stage) {
  Expr total = work.itemCount(stage.axes) * typicalWork(work, stage.axes, stage.body);
  for (std::size_t id = 0; id < work.arrays.size(); ++id) {
    const Array& array = work.arrays[id];
    if (!array.initial && array.copyOf == ArrayId::None) continue;
    total = max(total, work.elementCount(static_cast<ArrayId>(id)));
  }
  const Expr enough = work.isGpu() ? work.processors() * 256 : work.integer(1 << 14);
  return work.assume.prefer(lt(total, enough));
}

/// Finds the dims from the innermost out, each one's stride being the span of the one before
/// wherever that is so.
Layout parameterLayout(Workspace& work, int parameter) {
  const std::vector<Expr>& shape = work.arrays[static_cast<std::size_t>(parameter)].shape;
  Layout layout = rowMajor(work, shape);
  const auto actual = [&](int dim) {
    return work.context.size(rt::SizeOp::Stride, parameter, dim);
  };
  const auto size = [&](int dim) { return max(actual(dim), -actual(dim)); };
  std::vector<int> open;
  for (int dim = static_cast<int>(shape.size()); dim-- > 0;) {
    const bool stays = shape[dim].is(1) || work.assume.require(eq(actual(dim), 0));
    layout.strides[dim] = work.integer(0);
    if (!stays) open.push_back(dim);
  }
  Expr span = work.integer(1);
  for (int depth = 0; !open.empty(); ++depth) {
    auto next = std::ranges::find_if(
        open, [&](int dim) { return work.assume.require(eq(actual(dim), span)); });
    if (next == open.end()) {
      next = std::ranges::min_element(
          open, [&](int a, int b) { return work.assume.prefer(lt(size(a), size(b))); });
      span = actual(*next);
    }
    layout.strides[*next] = span;
    layout.depth[*next] = depth;
    span = span * shape[*next];
    open.erase(next);
  }
  return layout;
}

}  // namespace

void specialise(Workspace& work, Stage& stage) {
  if (work.assume.isInformed() && hasLittleWork(work, stage)) {
    work.assume.settleForSmall();
    work.remark({Remark::LittleWork});
  }
  fixUnitSizes(work, stage);
  for (std::size_t id = 0; id < work.arrays.size(); ++id) {
    const Array& array = work.arrays[id];
    work.layouts.push_back(array.space == Space::Parameter
                               ? parameterLayout(work, static_cast<int>(id))
                               : rowMajor(work, array.shape));
  }
  for (const Dimension& step : work.steps) {
    if (work.assume.require(le(step.extent, kNarrowLimit)))
      work.bounds[step.index] = {0, kNarrowLimit};
  }
  simplify(work, stage.body);
}

}  // namespace ndk::middle
