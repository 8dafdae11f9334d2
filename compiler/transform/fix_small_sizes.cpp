#include "compiler/transform/fix_small_sizes.h"

#include <algorithm>

#include "compiler/plan/small_sizes.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {

using namespace ir;

void fixSizes(Workspace& work, Stage& stage, const ExprMap& values) {
  if (values.empty()) return;
  const auto fix = [&](Expr& expr) {
    if (expr) expr = substitute(expr, values);
  };
  substitute(stage.body, values);
  for (Dimension& axis : stage.axes) fix(axis.extent);
  for (Layout& layout : work.layouts) std::ranges::for_each(layout.strides, fix);
  for (Array& array : work.arrays) {
    std::ranges::for_each(array.shape, fix);
    fix(array.initial);
    fix(array.outside);
  }
}

void fixSmallSizes(Workspace& work, Stage& stage) {
  const ExprMap values = chooseSmallSizes(work, stage);
  fixSizes(work, stage, values);
  if (!values.empty()) simplify(work, stage.body);
}

}  // namespace ndk::middle
