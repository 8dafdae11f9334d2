#include "runtime/cuda/latches.h"

#include <cstring>

namespace ndk::rt::cuda {

LatchRef Latches::borrow() {
  const std::lock_guard lock(mutex_);
  return takeFree();
}

void Latches::giveBack(LatchRef latch) noexcept {
  if (latch.failed() && clear(latch) != 0) return;
  const std::lock_guard lock(mutex_);
  free_.push_back(latch);
}

void* Latches::deferred(int slot) {
  Deferred& own = deferred_[slot];
  if (!own.exists.load(std::memory_order_acquire)) {
    const std::lock_guard lock(mutex_);
    if (!own.exists) own.latch = takeFree();
    own.exists = true;
  }
  return own.latch.latch;
}

bool Latches::takeDeferredFailure(int slot, Failure& failure) {
  const std::lock_guard lock(mutex_);
  if (!deferredHasFailed(slot)) return false;
  driver_.check(driver_.ctxSynchronize(), "wait for the GPU");
  failure = *deferred_[slot].latch.failure;
  driver_.check(clear(deferred_[slot].latch), "clear a failed check");
  return true;
}

LatchRef Latches::takeFree() {
  if (free_.empty()) addBatch();
  const LatchRef latch = free_.back();
  free_.pop_back();
  return latch;
}

void Latches::addBatch() {
  constexpr std::size_t kBatch = 4096 / sizeof(Failure);  // One page.
  constexpr const char* kAction = "allocate a record for failed checks";
  const OutsideCapture outside(driver_);
  if (!stream_) driver_.check(driver_.streamCreate(&stream_, kStreamNonBlocking), kAction);
  void* onDevice = nextOnDevice_;
  void* onHost = nextOnHost_;
  void* mapped = nullptr;
  if (!onDevice) driver_.check(driver_.memAlloc(&onDevice, kBatch * sizeof(Latch)), kAction);
  nextOnDevice_ = onDevice;
  if (!onHost) {
    driver_.check(
        driver_.memHostAlloc(&onHost, kBatch * sizeof(Failure), kHostPortable | kHostMapped),
        kAction);
  }
  nextOnHost_ = onHost;
  driver_.check(driver_.memHostGetDevicePointer(&mapped, onHost, 0), kAction);
  std::memset(onHost, 0, kBatch * sizeof(Failure));
  Latch latches[kBatch];
  for (std::size_t i = 0; i < kBatch; ++i) latches[i] = {0, 0, static_cast<Failure*>(mapped) + i};
  driver_.check(driver_.memcpyAsync(onDevice, latches, sizeof latches, stream_), kAction);
  driver_.check(driver_.streamSynchronize(stream_), kAction);

  free_.reserve(count_ += kBatch);  // So that giving one back never allocates.
  for (std::size_t i = 0; i < kBatch; ++i) {
    free_.push_back({static_cast<Latch*>(onDevice) + i, static_cast<Failure*>(onHost) + i});
  }
  nextOnDevice_ = nextOnHost_ = nullptr;
}

int Latches::clear(LatchRef latch) noexcept {
  const OutsideCapture outside(driver_);
  // The tag goes first: once `claimed` is 0, another failure may set it.
  std::atomic_ref(latch.failure->tag).store(0);
  const int status = driver_.memsetD8Async(latch.latch, 0, sizeof(Latch::claimed), stream_);
  return status != 0 ? status : driver_.streamSynchronize(stream_);
}

}  // namespace ndk::rt::cuda
