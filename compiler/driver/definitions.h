#pragma once

#include <map>

#include "compiler/sema/frontend.h"
#include "runtime/bind/call.h"

namespace ndk::driver {

/// The `-D NAME=VALUE` options of `ndkc compile`.
using Definitions = std::map<std::string, std::string, std::less<>>;

/// True if a definition of this name means something to the kernel.
bool isDefinable(const sema::KernelInfo& kernel, std::string_view name);

/// What the definitions say of one kernel.
class Defined {
 public:
  /// Throws `ArgumentError` if a generic or a `@static` value has none, or one of the wrong kind.
  Defined(const sema::KernelInfo& kernel, const Definitions& definitions);

  /// One for each rank of `...` that the kernel can have, unless a definition picks one.
  const std::vector<sema::Instance>& instances() const { return instances_; }
  /// A call that has these values and no others. It refers to this object.
  rt::Call call() const;

 private:
  std::vector<sema::Instance> instances_;
  std::vector<std::optional<DType>> generics_;
  std::vector<std::optional<std::int64_t>> dummies_;
  std::vector<rt::Argument> arguments_;
};

}  // namespace ndk::driver
