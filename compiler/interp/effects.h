#pragma once

#include <cstddef>
#include <span>

#include "compiler/interp/machine.h"
#include "runtime/descriptor/descriptor.h"

/// The effects that mean the same in a kernel and in a lowered function.
namespace ndk::interp {

/// Carries out a `Load`, `Store`, `Accumulate` or `Atomic` on the elements from `address`.
void access(const Effect& effect, Thread& thread, std::byte* address, ir::Type element);

/// The text that a `Print` writes.
std::string formatted(const Effect& effect, const Thread& thread);
void print(const Effect& effect, const Thread& thread);

/// Where a launch reports its first failure.
struct FailureSink {
  rt::Latch* latch = nullptr;
  std::uint64_t tag = 0;

  bool hasFailed() const { return latch != nullptr && latch->claimed != 0; }
  void report(std::int64_t site, std::span<const std::int64_t> values) const;
};

/// The address that an argument of a launch holds.
template <class T>
T* addressIn(std::uint64_t word) {
  return reinterpret_cast<T*>(static_cast<std::uintptr_t>(word));
}

}  // namespace ndk::interp
