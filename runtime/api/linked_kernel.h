#pragma once

#include <memory>

#include "ndk/error.h"
#include "ndk/ndk.h"
#include "runtime/exec/kernel.h"

namespace ndk::api {

/// A kernel that `ndkc compile` put in this program.
struct LinkedKernel {
  rt::Kernel kernel;
  bool hasGpuCode;
};

/// Reads the descriptor at the first call.
const LinkedKernel& load(ndk_kernel& kernel);

/// A list that lies on the stack, and costs nothing for the room that it does not use.
template <class T, std::size_t Capacity>
class StackList {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  StackList() {}

  /// Adds default items up to that one, if need be.
  T& at(std::size_t index) {
    if (index >= Capacity) refuseLength();
    while (size_ <= index) std::construct_at(items_ + size_++);
    return items_[index];
  }

  void add(const T& item) {
    if (size_ >= Capacity) refuseLength();
    std::construct_at(items_ + size_++, item);
  }

  std::span<const T> items() const { return {items_, size_}; }

 private:
  [[noreturn]] static void refuseLength() { throw ArgumentError("a call has too many arguments"); }

  union {
    T items_[Capacity];
  };
  std::size_t size_ = 0;
};

using ArgumentList = StackList<rt::Argument, rt::kMaxParameters>;
/// Enough for a dummy in each dim of each parameter, and in each axis.
using DummyList = StackList<std::optional<std::int64_t>, (rt::kMaxParameters + 1) * kMaxRank>;

}  // namespace ndk::api
