#pragma once

#include "compiler/plan/scans.h"

namespace ndk::middle {

/// Marks the loops that may run as scans, and that gain from it. Loops that lie directly in each
/// other become one. A scan runs each iteration several times, so if an integer that it carries
/// depends on how floats round, an earlier stage makes those decisions once and stores them.
///
///     stage main []                  stage decisions [j in n]
///       for j in 0:n                   decision(j) = x(j) * a + b < 1
///         if x(j) * a + b < 1        stage main []
///           y(c) = j; c = c + 1        for j in 0:n @scan
///                                        if decision(j)
///                                          y(c) = j; c = c + 1
std::vector<Stage> findScans(Workspace& work, Stage stage, const ScanPlanner& planner);

}  // namespace ndk::middle
