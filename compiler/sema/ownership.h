#pragma once

#include "compiler/sema/context.h"

/// Whether other items may have an element, as far as its indices show. This decides how an update
/// is lowered; the safety analysis then finds the conflicts.
namespace ndk::sema {

/// True of an element of an output, or of a local that the items of a nest share.
bool isShared(const Context& cx, const Place& place);
/// True if no other item can have the same element in this statement.
bool isItemsOwn(const Context& cx, const Place& place);
/// Likewise, where an index may also be a multiple of its axis, plus what no item changes.
bool stepsWithEachAxis(const Context& cx, const Place& place);
/// A wider guess than either. Where it errs, a race is reported.
bool seemsItemsOwn(const Context& cx, const Place& place);

/// The operator of an update. `func` is for `Combine::User`.
struct Combiner {
  ir::Combine combine;
  const syntax::Func* func = nullptr;
};

/// Records an accumulation into `place`, if items may share it.
void noteAccumulation(Context& cx, const Place& place, Combiner combiner);
/// Records an update as plain and gives true, unless it is `SharedUpdates::accumulating`.
bool claimPlainUpdate(Context& cx, const Place& place, Combiner combiner);

}  // namespace ndk::sema
