#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "runtime/backend.h"
#include "runtime/cuda/driver.h"

namespace ndk::rt::cuda {

/// The latches of one GPU, whose context must be current for all but `sharedHasFailed`.
class Latches {
 public:
  explicit Latches(const Driver& driver) : driver_(driver) {}

  LatchRef borrow();
  void giveBack(LatchRef latch) noexcept;

  /// The one that every launch uses which nobody waits for.
  void* shared();
  bool sharedHasFailed() const {
    return hasShared_.load(std::memory_order_acquire) && shared_.failed();
  }
  /// Waits for the whole GPU, as the failing kernel may still run, and clears the shared latch.
  /// False if another thread did so first.
  bool takeSharedFailure(Failure& failure);

 private:
  LatchRef takeFree();
  void addBatch();
  int clear(LatchRef latch) noexcept;

  const Driver& driver_;
  std::mutex mutex_;
  Handle stream_ = nullptr;  ///< Our own, which neither joins a capture nor waits for others.
  std::vector<LatchRef> free_;
  std::size_t count_ = 0;
  LatchRef shared_;
  std::atomic<bool> hasShared_ = false;
};

}  // namespace ndk::rt::cuda
