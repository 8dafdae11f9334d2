#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// Turns a linearised kernel round: each block runs the primal code that it needs, and then the
/// transposes of its linear statements from last to first.
///
///     da = dx(i); a = x(i)         a = x(i)
///     dy(i) = da * cos(a)          g = dy(i); accumulate add dx(i), g * cos(a)
void transpose(Draft& draft);

}  // namespace ndk::derivative
