#pragma once

#include "compiler/analysis/safety/facts.h"
#include "compiler/analysis/safety/model.h"

namespace ndk::safety {

/// Makes a launch check of each `Assert` about sizes that the host can tell, and gives their sites.
/// Adds one too for each dim of a local whose arithmetic could overflow.
std::set<ir::SiteId> hoistSizeChecks(Model& model, Facts& facts);

}  // namespace ndk::safety
