#pragma once

#include "compiler/variant/workspace.h"

/// Whether a call has enough work for something. Each answer becomes a guard.
namespace ndk::middle {

/// True if the call is too small to gain from any tuning. Fills count as work.
bool hasLittleWork(Workspace& work, const Stage& stage);

/// True if the items are so many that a short loop in them is worth a variant for each length.
bool hasManyItems(Workspace& work, const Stage& stage);

/// True if the call runs for long enough to repay a variant for each value of a small size.
bool hasMuchWork(Workspace& work, const Stage& stage);

/// True if running `loop` once for all the items along `axes` saves more than a launch costs.
bool isWorthSharing(Workspace& work, const Stage& stage, const std::vector<Dimension>& axes,
                    const ir::Stmt& loop);

/// True only if `trips`, which may be null, is small, or at most the elements of some array.
bool isProportionate(Workspace& work, ir::Expr trips);

/// True of a GPU stage that is launched again and again, and has too little work to hide the wait
/// for memory. It does best with a thread for each packet of its loops.
bool isLatencyBound(Workspace& work, const Stage& stage);

}  // namespace ndk::middle
