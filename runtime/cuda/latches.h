#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "runtime/cuda/driver.h"
#include "runtime/device/backend.h"
#include "runtime/device/failure.h"

namespace ndk::rt::cuda {

/// The latches of one GPU, whose context must be current for all but its `const` functions.
class Latches {
 public:
  explicit Latches(const Driver& driver) : driver_(driver) {}

  LatchRef borrow();
  void giveBack(LatchRef latch) noexcept;

  /// The one for the launches that nobody waits for, of the threads that have this failure slot.
  void* deferred(int slot);
  bool hasDeferred(int slot) const {
    return deferred_[slot].exists.load(std::memory_order_acquire);
  }
  bool deferredHasFailed(int slot) const {
    return hasDeferred(slot) && deferred_[slot].latch.failed();
  }
  /// Waits for the whole GPU, as the failing kernel may still run, and clears the latch. False if
  /// another thread did so first.
  bool takeDeferredFailure(int slot, Failure& failure);

 private:
  struct Deferred {
    LatchRef latch;
    std::atomic<bool> exists = false;
  };

  LatchRef takeFree();
  void addBatch();
  int clear(LatchRef latch) noexcept;

  const Driver& driver_;
  std::mutex mutex_;
  Handle stream_ = nullptr;       ///< Our own, which neither joins a capture nor waits for others.
  void* nextOnDevice_ = nullptr;  ///< These two are kept if making a batch fails half way.
  void* nextOnHost_ = nullptr;
  std::vector<LatchRef> free_;
  std::size_t count_ = 0;
  std::array<Deferred, kFailureSlots> deferred_;
};

}  // namespace ndk::rt::cuda
