#include "runtime/cuda/memory.h"

#include <algorithm>
#include <bit>

#include "runtime/descriptor/message.h"

namespace ndk::rt::cuda {
namespace {

constexpr std::size_t kSmallestArena = 64 << 10;
constexpr std::size_t kLargestArena = 8 << 20;

}  // namespace

Memory::Memory(const Driver& driver, int device) : driver_(driver), device_(device) {
  int supported = 0;
  driver.check(driver.deviceGetAttribute(&supported, kPoolsSupported, device), "query the GPU");
  const PoolProperties properties{kAllocationPinned, 0, kLocationDevice, device};
  if (supported == 0 || driver.memPoolCreate(&pool_, &properties) != 0) {
    pool_ = nullptr;
    return;
  }
  // By default a pool gives back all idle memory at each wait. It must not keep everything either,
  // as other libraries in the process cannot reclaim it.
  std::size_t total = 0;
  driver.check(driver.deviceTotalMem(&total, device), "query the GPU");
  std::uint64_t kept = total / 8;
  driver.check(driver.memPoolSetAttribute(pool_, kReleaseThreshold, &kept), "set up a memory pool");
}

void* Memory::allocate(std::size_t bytes, Handle stream) {
  const OutsideCapture outside(driver_);
  void* memory = nullptr;
  int status = pool_ ? driver_.memAllocFromPoolAsync(&memory, bytes, pool_, stream)
                     : driver_.memAlloc(&memory, bytes);
  if (status == kOutOfMemory && pool_ && driver_.streamSynchronize(stream) == 0) {
    trim();
    status = driver_.memAllocFromPoolAsync(&memory, bytes, pool_, stream);
  }
  if (status != 0) driver_.fail(status, join("allocate ", bytes, " bytes on cuda:", device_));
  return memory;
}

void Memory::release(void* memory, Handle stream) noexcept {
  const OutsideCapture outside(driver_);
  if (pool_) {
    driver_.memFreeAsync(memory, stream);
  } else {
    driver_.streamSynchronize(stream);
    driver_.memFree(memory);
  }
}

void Memory::trim() noexcept {
  if (pool_) driver_.memPoolTrimTo(pool_, 0);
}

Memory::Arena* Memory::arenaOf(Handle stream) {
  unsigned long long id = 0;
  if (driver_.streamGetId(stream, &id) != 0) return nullptr;
  for (Arena& arena : arenas_) {
    std::uint64_t owner = arena.owner.load(std::memory_order_relaxed);
    if (owner == 0 && arena.owner.compare_exchange_strong(owner, id + 1)) return &arena;
    if (owner == id + 1) return &arena;
  }
  return nullptr;
}

void* Memory::borrowTemporaries(std::size_t bytes, Handle stream) {
  Arena* arena = bytes <= kLargestArena ? arenaOf(stream) : nullptr;
  if (!arena || arena->lent.exchange(true, std::memory_order_acquire)) return nullptr;
  if (arena->bytes < bytes) {
    arena->bytes = 0;
    if (void* old = arena->memory.exchange(nullptr)) release(old, stream);
    const std::size_t grown = std::max(std::bit_ceil(bytes), kSmallestArena);
    try {
      arena->memory = allocate(grown, stream);
    } catch (...) {
      arena->lent = false;
      throw;
    }
    arena->bytes = grown;
  }
  return arena->memory.load(std::memory_order_relaxed);
}

void Memory::returnTemporaries(void* memory) noexcept {
  for (Arena& arena : arenas_) {
    if (arena.memory.load(std::memory_order_relaxed) != memory) continue;
    arena.lent.store(false, std::memory_order_release);
    return;
  }
}

}  // namespace ndk::rt::cuda
