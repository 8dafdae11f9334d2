#pragma once

#include "compiler/analysis/safety/facts.h"
#include "compiler/analysis/safety/model.h"
#include "compiler/support/diagnostics.h"

namespace ndk::safety {

/// Fills in `SiteFacts::indices` and `Facts::launchChecks`, and reports `out-of-bounds`.
void settleBounds(Model& strict, Model& lenient, const SourceFile& file, Facts& facts,
                  Diagnostics& diagnostics);

}  // namespace ndk::safety
