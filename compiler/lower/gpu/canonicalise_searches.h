#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// A search for the best key must run in order as it is written. Where several threads should share
/// it, this makes it a reduction: the maximum of the key and the iteration, packed in one word. The
/// winning iteration alone is then run again. Ties and NaNs go as they did. The key must have at
/// most 32 bits, and iterations that lose must leave no trace.
///
///     for j in 0:m            for j in 0:m @reorder
///       if best < x(i, j)       winner = max(winner, bits of x(i, j) and j)
///         best = x(i, j)      if winner != 0
///         k = j                 j = low bits of winner
///                               if best < x(i, j) ...
void canonicaliseSearches(Workspace& work, Stage& stage);

}  // namespace ndk::middle
