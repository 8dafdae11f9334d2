#include "runtime/cuda/memory.h"

#include <algorithm>
#include <bit>

#include "runtime/message.h"

namespace ndk::rt::cuda {
namespace {

constexpr std::size_t kSmallestWorkspace = 64 << 10;
constexpr std::size_t kLargestWorkspace = 8 << 20;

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
    driver_.memPoolTrimTo(pool_, 0);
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

Memory::Workspace* Memory::workspaceOf(Handle stream) {
  unsigned long long id = 0;
  if (driver_.streamGetId(stream, &id) != 0) return nullptr;
  for (Workspace& workspace : workspaces_) {
    std::uint64_t owner = workspace.owner.load(std::memory_order_relaxed);
    if (owner == 0 && workspace.owner.compare_exchange_strong(owner, id + 1)) return &workspace;
    if (owner == id + 1) return &workspace;
  }
  return nullptr;
}

void* Memory::borrowWorkspace(std::size_t bytes, Handle stream) {
  Workspace* workspace = bytes <= kLargestWorkspace ? workspaceOf(stream) : nullptr;
  if (!workspace || workspace->lent.exchange(true, std::memory_order_acquire)) return nullptr;
  if (workspace->bytes < bytes) {
    workspace->bytes = 0;
    if (void* old = workspace->memory.exchange(nullptr)) release(old, stream);
    const std::size_t grown = std::max(std::bit_ceil(bytes), kSmallestWorkspace);
    try {
      workspace->memory = allocate(grown, stream);
    } catch (...) {
      workspace->lent = false;
      throw;
    }
    workspace->bytes = grown;
  }
  return workspace->memory.load(std::memory_order_relaxed);
}

void Memory::returnWorkspace(void* memory) noexcept {
  for (Workspace& workspace : workspaces_) {
    if (workspace.memory.load(std::memory_order_relaxed) != memory) continue;
    workspace.lent.store(false, std::memory_order_release);
    return;
  }
}

}  // namespace ndk::rt::cuda
