#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// Deals the items out to workers, each of which makes the chosen accumulations in its own copy of
/// their arrays; later launches combine the copies in order. It suits any index, and repeats bit
/// for bit.
std::vector<Nest> privatise(Workspace& work, Nest nest,
                            const std::function<bool(const ir::Stmt&)>& isChosen);

/// A nest with an axis for each dim of `array`, and the element that its item stands for.
std::pair<Nest, ir::Element> nestOver(Workspace& work, ir::ArrayId array, std::string purpose);

}  // namespace ndk::schedule
