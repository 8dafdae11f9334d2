#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// Makes one write of those that straight code makes to an element of an adjoint.
///
///     d(i) = 0; accumulate add d(i), a; accumulate add d(i), b          d(i) = a + b
void mergeAdditions(Draft& draft);

}  // namespace ndk::derivative
