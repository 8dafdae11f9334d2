#pragma once

#include <optional>

#include "compiler/analysis/splitting.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Restricts `loop` to the chunk numbered `index`, and gives the number of chunks.
ir::Expr restrictToChunk(Workspace& work, ir::Stmt& loop, const Split& split, ir::Expr index);

using SplitChooser = std::optional<Split> (*)(Workspace& work, const Stage& stage);

/// Splits the loop that `choose` picks into chunks, which become a new first axis. A stage after it
/// combines their partial results in order, and does the rest of each item; one before it runs any
/// long loops that each chunk would repeat. Those two are split in turn, up to `most` deep.
///
///     stage main []             stage main [chunk in chunks]
///       var float32 s = 0.0f      var float32 s = -0.0f
///       for i in 0:n              for i in chunk * length:min(chunk * length + length, n)
///         s = s + x(i)              s = s + x(i)
///       y() = s                   partial(chunk) = s
///                               stage combine_chunks []
///                                 var float32 s = 0.0f
///                                 parallel for chunk in 0:chunks
///                                   s = s + partial(chunk)
///                                 y() = s
std::vector<Stage> splitReductions(Workspace& work, Stage stage, SplitChooser choose, int most);

}  // namespace ndk::middle
