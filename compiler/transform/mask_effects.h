#pragma once

#include "compiler/variant/workspace.h"

/// A thread past the end of an axis runs a masked copy of the last item, to stay in step.
namespace ndk::middle {

/// The variables of `item` that may have other values in a masked copy of it. They come from a
/// local array, which the copy does not write, or from an array that the item itself may have
/// written by then.
ir::ExprSet staleIn(const Workspace& work, const ir::Block& item);

/// Makes the effects of `block` happen only where `active` holds. So do its loops and unchecked
/// loads that depend on a stale variable. The rest still runs. No atomic at its top level may have
/// a result. If `block` is only a part of an item, `stale` is `staleIn` the whole.
///
///     x.1 = x(i)    x.1 = x(i)
///     y(i) = x.1    if active: y(i) = x.1
void maskEffects(const Workspace& work, ir::Block& block, ir::Expr active, ir::ExprSet stale = {});

}  // namespace ndk::middle
