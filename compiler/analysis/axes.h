#pragma once

#include "compiler/analysis/facts.h"
#include "compiler/analysis/model.h"
#include "compiler/support/diagnostics.h"

namespace ndk::analysis {

/// Fills in `Facts::axes`, `Facts::serialOrder` and `SiteFacts::meets`, and reports `race` and
/// `possible-race`.
void assignAxes(Model& strict, Model& lenient, const SourceFile& file, Facts& facts,
                Diagnostics& diagnostics);

}  // namespace ndk::analysis
