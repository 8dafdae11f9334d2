#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// A search, `for (j in ...) if (key > best) { best = key; at = j; }`, must run in order as it is
/// written. Where several threads should share it, this respells it as the maximum of the key and
/// the counter packed in one word, after which the winning round alone is run again.
void respellSearches(Workspace& work, Nest& nest);

}  // namespace ndk::schedule
