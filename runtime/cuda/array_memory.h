#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "runtime/cuda/memory.h"

namespace ndk::rt::cuda {

/// The memory of arrays that outlive the call which makes them, on one GPU.
///
/// A capture turns an allocation or a release into a step of its graph. That suits a temporary, but
/// an array is allocated and released once, however often the graph runs. So both are kept out of
/// the graph, which instead holds the memory of each array that its stream makes or drops.
class ArrayMemory {
 public:
  ArrayMemory(const Driver& driver, Memory& memory) : driver_(driver), memory_(memory) {}

  void* allocate(std::size_t bytes, Handle stream);
  void release(void* memory, Handle stream) noexcept;
  /// Runs `waitForGpu`, and then releases the memory of arrays that were dropped before it.
  void releaseAfter(const std::function<void()>& waitForGpu);

 private:
  struct Capture {
    bool isOn = false;
    Handle graph = nullptr;  ///< Null if it is another stream's capture that blocks this one.
    std::uint64_t id = 0;
  };

  /// The memory of an array that a capture has met.
  struct Block {
    std::size_t bytes = 0;  ///< 0 if it is older than the capture, which then does not reuse it.
    Handle stream = nullptr;
    std::uint64_t capture = 0;
    bool isDropped = false;
    bool awaitsStream = false;  ///< Work outside the graph may still use it, until the next wait.
    std::atomic<int> graphs = 0;
    std::atomic<bool>* hasChanged = nullptr;
  };

  Capture captureOn(Handle stream) const noexcept;
  void* allocateBeside(const Capture& capture, std::size_t bytes, Handle stream);
  void hold(Block& block, const Capture& capture) noexcept;
  /// `stream` must not be capturing.
  void releaseUnused(Handle stream) noexcept;

  const Driver& driver_;
  Memory& memory_;
  std::mutex mutex_;
  Handle stream_ = nullptr;  ///< Our own, which neither joins a capture nor waits for others.
  std::map<void*, Block> blocks_;
  std::atomic<bool> hasMetCapture_ = false;
  std::atomic<bool> hasChanged_ = false;  ///< Some block may have gone out of use.
};

}  // namespace ndk::rt::cuda
