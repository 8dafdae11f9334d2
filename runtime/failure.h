#pragma once

#include <string>
#include <vector>

#include "runtime/array_ref.h"
#include "runtime/descriptor.h"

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

/// The message of a `BoundsError`: the place, what went wrong, the source line and a caret.
std::string describeFailure(const std::string& file, const Site& site, Shape index, Shape shape);
std::string describeFailure(const Failure& failure);

/// Keeps a failure on the host for `throwDeferredFailure`, unless one is kept already.
void deferFailure(std::string message);

/// From now on `throwDeferredFailure` has something to look for, and a failure that was never
/// thrown is printed at exit.
void expectDeferredFailures();

}  // namespace ndk::rt
