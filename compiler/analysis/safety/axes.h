#pragma once

#include "compiler/analysis/safety/facts.h"
#include "compiler/analysis/safety/model.h"
#include "compiler/support/diagnostics.h"

namespace ndk::safety {

/// Fills in `Facts::axes`, `Facts::serialOrder` and `SiteFacts::contends`, and reports `race` and
/// `possible-race`.
/// `isImplied` says that the axes come from an array value, so that no message names them.
void assignAxes(Model& strict, Model& lenient, const SourceFile& file, Facts& facts,
                Diagnostics& diagnostics, bool isImplied = false);

/// What `assignAxes` would give as `Facts::serialOrder`.
std::vector<int> serialAxesOf(Model& lenient, const SourceFile& file);

/// True only if no element that an item writes is touched by another.
bool areItemsIndependent(Model& strict, const SourceFile& file);

}  // namespace ndk::safety
