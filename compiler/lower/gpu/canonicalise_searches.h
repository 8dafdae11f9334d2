#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// A search, `for (j in ...) if (key > best) { best = key; at = j; }`, must run in order as it is
/// written. Where several threads should share it, this respells it as the maximum of the key and
/// the counter packed in one word, after which the winning round alone is run again.
void canonicaliseSearches(Workspace& work, Stage& stage);

}  // namespace ndk::middle
