#include "compiler/ir/kernel.h"

namespace ndk::ir {

Expr tripCount(Expr begin, Expr end, Expr step) {
  const auto upwards = [](Expr from, Expr to, Expr by) {
    if (by.is(1)) return max(to - from, 0);
    return max(floorDiv(to - from + (by - 1), by), 0);
  };
  return select(lt(0, step), upwards(begin, end, step), upwards(end, begin, -step));
}

}  // namespace ndk::ir
