#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// Adds the linear statements that carry tangents from `Draft::inputTangents` to
/// `Draft::outputTangents`, and drops whatever those do not need. The only primal values in them
/// are variables that do not change.
///
///     a = x(i)             da = dx(i); a = x(i)
///     y(i) = sin(a)        dy(i) = da * cos(a)
void linearise(Draft& draft);

}  // namespace ndk::derivative
