#pragma once

#include "compiler/plan/scans.h"

namespace ndk::middle {

/// Where items are few, splits a long scan into chunks, which become a new first axis. For each
/// level of its recurrences, one stage summarises the chunks, and the next finds what each starts
/// with. Then each chunk runs as it was written, and a last stage does the rest of the item. If
/// some summary is not faithful, the first chunk runs the whole loop instead.
///
///     stage main []            stage summarise_chunks [chunk in chunks]
///       var s = 0                summary(chunk) = the sum of x(j) over the chunk
///       for j in 0:n @scan     stage chain_chunks []
///         s = s + x(j)           for chunk in 0:chunks @scan
///         y(j) = s                 start(chunk) = s; s = s + summary(chunk)
///                              stage main [chunk in chunks]
///                                var s = start(chunk)
///                                for j in the chunk @scan
///                                  s = s + x(j); y(j) = s
std::vector<Stage> splitScans(Workspace& work, Stage stage, const ScanPlanner& planner);

}  // namespace ndk::middle
