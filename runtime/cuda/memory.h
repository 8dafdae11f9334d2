#pragma once

#include <array>
#include <atomic>

#include "runtime/cuda/driver.h"

namespace ndk::rt::cuda {

/// The memory of one GPU, whose context must be current. See `Backend` for the contracts.
class Memory {
 public:
  Memory(const Driver& driver, int device);

  void* allocate(std::size_t bytes, Handle stream);
  void release(void* memory, Handle stream) noexcept;
  /// Gives the pool's idle memory back to the system.
  void trim() noexcept;
  void* borrowTemporaries(std::size_t bytes, Handle stream);
  void returnTemporaries(void* memory) noexcept;

 private:
  /// Belongs to one stream, so that the order of that stream keeps its users apart.
  struct alignas(64) Arena {
    std::atomic<std::uint64_t> owner =
        0;  ///< The stream's id, plus 1. Unlike a handle, it is never reused.
    std::atomic<bool> lent = false;  ///< A thread is still queueing work that uses it.
    std::atomic<void*> memory = nullptr;
    std::size_t bytes = 0;
  };

  Arena* arenaOf(Handle stream);

  const Driver& driver_;
  int device_;
  Handle pool_ = nullptr;  ///< Null if the device has no pools.
  std::array<Arena, 64> arenas_;
};

}  // namespace ndk::rt::cuda
