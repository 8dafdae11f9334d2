#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// Where a loop only overwrites a tangent, the last such write alone counts. The forward sweep
/// finds it, so that no earlier choice, such as a running maximum's, need be stored.
///
///     for j                               dm = last != -1 ? 0 : dm; var at = -1
///       dm = m < v ? dv : dm              for j
///                                           at = m < v ? j : at; dm = dm + (j == last ? dv : 0)
///                                         last = at
void findLastWrites(Draft& draft);

}  // namespace ndk::derivative
