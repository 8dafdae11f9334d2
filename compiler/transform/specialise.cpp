#include "compiler/transform/specialise.h"

#include <algorithm>

#include "compiler/plan/amount_of_work.h"
#include "compiler/plan/small_sizes.h"
#include "compiler/transform/fix_small_sizes.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Orders the dims from the innermost out. A stride is written as the span of the dims inside it
/// wherever it equals that, and as 0 for a dim that is broadcast or has one element.
Layout parameterLayout(Workspace& work, int parameter) {
  const std::vector<Expr>& shape = work.arrays[static_cast<std::size_t>(parameter)].shape;
  Layout layout = rowMajor(work, shape);
  const auto actual = [&](int dim) {
    return work.context.size(rt::SizeOp::Stride, parameter, dim);
  };
  const auto size = [&](int dim) { return max(actual(dim), -actual(dim)); };
  std::vector<int> unplaced;
  for (int dim = static_cast<int>(shape.size()); dim-- > 0;) {
    const bool isBroadcast = shape[dim].is(1) || work.assume.require(eq(actual(dim), 0));
    layout.strides[dim] = work.integer(0);
    if (!isBroadcast) unplaced.push_back(dim);
  }
  Expr span = work.integer(1);
  for (int depth = 0; !unplaced.empty(); ++depth) {
    auto next = std::ranges::find_if(
        unplaced, [&](int dim) { return work.assume.require(eq(actual(dim), span)); });
    if (next == unplaced.end()) {
      next = std::ranges::min_element(
          unplaced, [&](int a, int b) { return work.assume.prefer(lt(size(a), size(b))); });
      span = actual(*next);
    }
    layout.strides[*next] = span;
    layout.depth[*next] = depth;
    span = span * shape[*next];
    unplaced.erase(next);
  }
  return layout;
}

}  // namespace

void findLayouts(Workspace& work) {
  for (std::size_t id = 0; id < work.arrays.size(); ++id) {
    const Array& array = work.arrays[id];
    work.layouts.push_back(array.space == Space::Parameter
                               ? parameterLayout(work, static_cast<int>(id))
                               : rowMajor(work, array.shape));
  }
}

void specialise(Workspace& work, Stage& stage) {
  if (work.assume.isInformed() && hasLittleWork(work, stage)) {
    work.assume.settleForSmall();
    work.remark({Remark::LittleWork});
  }
  fixSizes(work, stage, chooseUnitSizes(work, stage));
  findLayouts(work);
  for (const Dimension& step : work.steps) {
    if (work.assume.require(le(step.extent, kNarrowLimit)))
      work.bounds[step.index] = {0, kNarrowLimit};
  }
  simplify(work, stage.body);
}

}  // namespace ndk::middle
