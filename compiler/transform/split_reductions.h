#pragma once

#include <optional>

#include "compiler/analysis/splitting.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

using SplitChooser = std::optional<Split> (*)(Workspace& work, const Stage& stage);

/// Splits the loop that `choose` picks into chunks, which become a new first axis. A stage after it
/// combines their partial results in order, and does the rest of each item; one before it runs any
/// long loops that each chunk would repeat. Those two are split in turn, up to `most` deep.
std::vector<Stage> splitReductions(Workspace& work, Stage stage, SplitChooser choose, int most);

}  // namespace ndk::middle
