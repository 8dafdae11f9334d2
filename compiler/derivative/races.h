#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// A derivative must agree with the original on what the order of items decided. So it refuses an
/// atomic's result, and fails if an item stores to an element that another writes, unless all
/// those writes are of constants.
void ruleOutRaces(Draft& draft);

}  // namespace ndk::derivative
