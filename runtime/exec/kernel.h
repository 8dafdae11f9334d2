#pragma once

#include <functional>
#include <memory>

#include "runtime/bind/call.h"
#include "runtime/device/devices.h"

namespace ndk::rt {

class VariantSet;

/// Compiles the variant for a call that no guard so far admits; its own guards must admit that
/// call. It runs between `Caller::beginWait` and `endWait`, and for one kernel never twice at once.
/// What it throws reaches the caller.
using Supplier = std::function<Variant(Target target, const DeviceInfo& device, const CallFacts&)>;

/// A kernel that can be called, from any number of threads at once.
class Kernel {
 public:
  /// Variants other than `Target::Cuda` ones must have their `entries`.
  explicit Kernel(Descriptor descriptor, Supplier supplier = nullptr);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel();

  const Signature& signature() const { return signature_; }

  /// Checks the arguments, allocates what was not passed, and runs. Work on a GPU is only queued,
  /// unless the kernel can fail or prints, or arrays have to come back to the host. Throws
  /// `ArgumentError`, `BoundsError` and `DeviceError`.
  ///
  /// A thread that repeats a call with the same types and layouts takes no lock, allocates nothing
  /// and evaluates no size.
  void call(const Call& call) const;

 private:
  Signature signature_;
  std::vector<std::size_t> optional_;  ///< The parameters that have a default.
  std::unique_ptr<VariantSet> variants_;
};

}  // namespace ndk::rt
