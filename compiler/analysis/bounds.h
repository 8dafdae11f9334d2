#pragma once

#include "compiler/analysis/facts.h"
#include "compiler/analysis/model.h"
#include "compiler/support/diagnostics.h"

namespace ndk::analysis {

/// Fills in `SiteFacts::indices` and `Facts::launchChecks`, and reports `out-of-bounds`.
void settleBounds(Model& strict, Model& lenient, const SourceFile& file, Facts& facts,
                  Diagnostics& diagnostics);

}  // namespace ndk::analysis
