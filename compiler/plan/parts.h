#pragma once

#include <vector>

#include "compiler/variant/workspace.h"

/// Which loops of a program are worth launches of their own. `around` are the loops that the host
/// runs around the one in question.
namespace ndk::middle {

/// Steps nest no deeper than this, so that a descriptor can be read on a small stack. Anything
/// deeper runs as scalar code.
constexpr std::size_t kDeepestHostNesting = 24;

/// True of a nest, or of a plain loop with independent iterations, that the device should share.
bool isWorthSpreading(Workspace& work, const ir::Kernel& kernel,
                      const std::vector<Dimension>& around, const ir::Stmt& loop);

/// True if so few `items` have such large nests in their `body` that each should have the whole
/// device in turn.
bool takeTurns(Workspace& work, const ir::Kernel& kernel, const std::vector<Dimension>& around,
               ir::Expr items, const ir::Block& body);

/// True of any other loop that is long enough to gain from a plan of its own, such as a sum.
bool isWorthOwnPart(Workspace& work, const std::vector<Dimension>& around, const ir::Stmt& loop);

/// True if two nests of `rank` axes, with these items, should run as one where they can. `reduces`
/// tells that items of either meet at an accumulation.
bool isWorthFusing(const ir::Block& first, const ir::Block& second, std::size_t rank, bool reduces);

/// How many items step through a nest whose bounds lie on the GPU, and whose body is `item`.
ir::Expr stridingItems(Workspace& work, const ir::Kernel& kernel, const ir::Block& item);

}  // namespace ndk::middle
