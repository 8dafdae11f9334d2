#pragma once

#include "compiler/partition/partition.h"

namespace ndk::middle {

/// Where a nest sums along the rows of a large matrix and the next sums down its columns, or the
/// reverse, takes both sums out into one nest, so that the matrix is read once.
///
///     nest j: s = 0                       nest i, j
///       for i: s = s + r(i) * a(i, j)       s.1(j) += r(i) * a(i, j)
///       y(j) = s                            q.1(i) += a(i, j) * p(j)
///     nest i, j                           nest j: y(j) = 0 + s.1(j)
///       q(i) += a(i, j) * p(j)            nest i: q(i) += q.1(i)
void pairSums(Workspace& work, Partition& partition);

}  // namespace ndk::middle
