#include "runtime/cuda/array_memory.h"

#include <vector>

namespace ndk::rt::cuda {

void* ArrayMemory::allocate(std::size_t bytes, Handle stream) {
  if (const Capture capture = captureOn(stream); capture.isOn)
    return allocateBeside(capture, bytes, stream);
  releaseUnused(stream);
  return memory_.allocate(bytes, stream);
}

void ArrayMemory::release(void* memory, Handle stream) noexcept {
  const Capture capture = captureOn(stream);
  if (!capture.isOn && !hasMetCapture_) return memory_.release(memory, stream);
  std::unique_lock lock(mutex_);
  const auto found = blocks_.find(memory);
  if (!capture.isOn && (found == blocks_.end() || found->second.graphs == 0)) {
    blocks_.erase(memory);
    lock.unlock();
    return memory_.release(memory, stream);
  }
  Block& block = blocks_[memory];
  if (!capture.isOn) {
    // A graph outlives the array, and the stream may not.
    lock.unlock();
    const OutsideCapture outside(driver_);
    driver_.streamSynchronize(stream);
    lock.lock();
  } else if (block.capture != capture.id || !capture.graph) {
    block.bytes = 0;
    block.awaitsStream = true;
    hold(block, capture);
  }
  block.isDropped = true;
  hasChanged_ = true;
}

void ArrayMemory::releaseAfter(const std::function<void()>& waitForGpu) {
  std::vector<void*> dropped;
  std::unique_lock lock(mutex_);
  for (const auto& [memory, block] : blocks_) {
    if (block.awaitsStream) dropped.push_back(memory);
  }
  lock.unlock();
  waitForGpu();
  lock.lock();
  for (void* memory : dropped) {
    if (const auto found = blocks_.find(memory); found != blocks_.end())
      found->second.awaitsStream = false;
    hasChanged_ = true;
  }
  lock.unlock();
  releaseUnused(nullptr);
}

ArrayMemory::Capture ArrayMemory::captureOn(Handle stream) const noexcept {
  Capture capture;
  int state = 0;
  const int status =
      driver_.streamGetCaptureInfo(stream, &state, &capture.id, &capture.graph, nullptr, nullptr);
  capture.isOn = status == kCaptureImplicit || state != 0;
  return capture;
}

void* ArrayMemory::allocateBeside(const Capture& capture, std::size_t bytes, Handle stream) {
  const std::lock_guard lock(mutex_);
  for (auto& [memory, block] : blocks_) {
    const bool isInOrder = block.capture == capture.id && block.stream == stream;
    if (!block.isDropped || block.bytes != bytes || !isInOrder) continue;
    block.isDropped = false;
    return memory;
  }
  constexpr const char* kAction = "allocate an array during a capture";
  const OutsideCapture outside(driver_);
  if (!stream_) driver_.check(driver_.streamCreate(&stream_, kStreamNonBlocking), kAction);
  void* memory = memory_.allocate(bytes, stream_);
  driver_.check(driver_.streamSynchronize(stream_), kAction);
  Block& block = blocks_[memory];
  block.bytes = capture.graph ? bytes : 0;
  block.stream = stream;
  hold(block, capture);
  return memory;
}

/// If the driver refuses, the memory is never freed, which is safe.
void ArrayMemory::hold(Block& block, const Capture& capture) noexcept {
  hasMetCapture_ = true;
  block.capture = capture.id;
  block.hasChanged = &hasChanged_;
  if (!capture.graph) return;
  ++block.graphs;
  // The driver calls this once the graph and its last run are over, and allows it no CUDA call.
  const auto letGo = [](void* address) {
    Block& held = *static_cast<Block*>(address);
    std::atomic<bool>& hasChanged = *held.hasChanged;
    --held.graphs;
    hasChanged = true;
  };
  Handle object = nullptr;
  if (driver_.userObjectCreate(&object, &block, letGo, 1, kDestroysAnyTime) == 0)
    driver_.graphRetainUserObject(capture.graph, object, 1, kMovesReference);
}

void ArrayMemory::releaseUnused(Handle stream) noexcept {
  if (!hasChanged_.load(std::memory_order_relaxed) || !hasChanged_.exchange(false)) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(blocks_, [&](const auto& entry) {
    const auto& [memory, block] = entry;
    if (!block.isDropped || block.graphs > 0 || block.awaitsStream) return false;
    memory_.release(memory, stream);
    return true;
  });
}

}  // namespace ndk::rt::cuda
