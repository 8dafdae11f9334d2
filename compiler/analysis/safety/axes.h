#pragma once

#include "compiler/analysis/safety/facts.h"
#include "compiler/analysis/safety/model.h"
#include "compiler/support/diagnostics.h"

namespace ndk::safety {

/// Fills in `Facts::axes`, `Facts::serialOrder` and `SiteFacts::contends`, and reports `race` and
/// `possible-race`.
void assignAxes(Model& strict, Model& lenient, const SourceFile& file, Facts& facts,
                Diagnostics& diagnostics);

}  // namespace ndk::safety
