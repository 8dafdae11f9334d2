#pragma once

#include <string>
#include <vector>

#include "runtime/descriptor/descriptor.h"
#include "runtime/support/array_ref.h"

/// From a failed check to its message, at once or deferred.
namespace ndk::rt {

/// What the `tag` of a `Failure` is the address of.
struct SiteTable {
  std::string file;
  std::vector<Site> sites;
};

/// A table that lasts for ever, as a deferred launch or a captured graph may outlive its kernel.
/// Equal ones are shared.
const SiteTable& lastingSiteTable(const SiteTable& table);

/// The message of a `BoundsError`: the place, what went wrong, the source line, a caret and the
/// item.
std::string describeFailure(const std::string& file, const Site& site, Shape index, Shape shape,
                            Shape item = {});
std::string describeFailure(const Failure& failure);

/// Deferred failures are kept by thread, so that one thread's neither hides another's nor is thrown
/// by another's call. A thread takes the next slot when it first needs one, and they go round.
constexpr int kFailureSlots = 256;
int ownFailureSlot();

/// `throwDeferredFailure` looks only in this thread's slot; this looks there first, then in all.
void throwAnyDeferredFailure();

/// Keeps a failure on the host for `throwDeferredFailure`, unless this thread has one kept already.
void deferFailure(std::string message);

/// From now on `throwDeferredFailure` has something to look for, and a failure that was never
/// thrown is printed at exit.
void expectDeferredFailures();

}  // namespace ndk::rt
