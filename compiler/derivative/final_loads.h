#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// The results of the loads from `array` whose element `loop` surely never writes afterwards. The
/// array that the loop leaves behind holds all their values.
///
///     for t: y(t) = f(y(t - 1))
ir::ExprSet finalLoadsIn(const Draft& draft, const ir::Stmt& loop, ir::ArrayId array);

}  // namespace ndk::derivative
