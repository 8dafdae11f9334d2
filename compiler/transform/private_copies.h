#pragma once

#include <functional>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Deals the items out to workers, each of which makes the chosen accumulations in its own copy of
/// their arrays; later launches combine the copies in order. It suits any index, and repeats bit
/// for bit.
std::vector<Stage> privatise(Workspace& work, Stage stage,
                             const std::function<bool(const ir::Stmt&)>& isChosen);

}  // namespace ndk::middle
