#include <sys/mman.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <forward_list>

#include "runtime/cpu/thread_pool.h"
#include "runtime/descriptor/message.h"
#include "runtime/device/backend.h"
#include "runtime/support/fork_delay.h"
#include "runtime/support/per_thread.h"
#include "runtime/support/stack.h"

namespace ndk::rt::cpu {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = 2 << 20;
constexpr std::size_t kLargestArena = 4 << 20;
constexpr std::size_t kAmpleStack = 4 << 20;
/// What one thread fills or copies at a time.
constexpr std::int64_t kPiece = 1 << 20;

std::string processorName() {
#ifdef __x86_64__
  unsigned words[13] = {};
  for (std::size_t i = 0; i < 3; ++i) {
    __get_cpuid(0x80000002 + i, &words[4 * i], &words[4 * i + 1], &words[4 * i + 2],
                &words[4 * i + 3]);
  }
  const std::string name = reinterpret_cast<const char*>(words);
  const std::size_t first = name.find_first_not_of(' ');
  if (first != std::string::npos) return name.substr(first, name.find_last_not_of(' ') + 1 - first);
#endif
  return "CPU";
}

/// Calls `work(offset, length)` over `bytes`, on all threads if there are many.
template <class Work>
void overBytes(std::size_t bytes, Work work) {
  const auto total = static_cast<std::int64_t>(bytes);
  runTasks((total + kPiece - 1) / kPiece, [&](std::int64_t begin, std::int64_t end) {
    work(begin * kPiece, std::min(end * kPiece, total) - begin * kPiece);
  });
}

template <std::size_t Size>
void copyElements(char* to, const char* from, const StridedCopy& copy) {
  for (std::int64_t i = 0; i < copy.extents[0]; ++i) {
    std::memcpy(to + i * copy.toStrides[0], from + i * copy.fromStrides[0], Size);
  }
}

/// A row is one pass along dim 0.
void copyRow(const StridedCopy& copy, std::int64_t row) {
  char* to = copy.to;
  const char* from = copy.from;
  for (int d = 1; d < copy.rank; ++d) {
    to += row % copy.extents[d] * copy.toStrides[d];
    from += row % copy.extents[d] * copy.fromStrides[d];
    row /= copy.extents[d];
  }
  if (copy.toStrides[0] == copy.elementSize && copy.fromStrides[0] == copy.elementSize) {
    std::memcpy(to, from, copy.extents[0] * copy.elementSize);
    return;
  }
  switch (copy.elementSize) {
    case 1: return copyElements<1>(to, from, copy);
    case 2: return copyElements<2>(to, from, copy);
    case 4: return copyElements<4>(to, from, copy);
    case 8: return copyElements<8>(to, from, copy);
    default: return copyElements<16>(to, from, copy);
  }
}

struct HostLatch {
  Latch latch{};
  Failure failure{};
  bool isLent = false;
};

/// A call that `Caller::poll` makes finds the arena and a latch lent to the call that polled.
struct ThreadState {
  Buffer arena;
  std::size_t arenaBytes = 0;
  bool isArenaLent = false;
  std::forward_list<HostLatch> latches;
};

/// The calling thread runs tasks too. It does so on this stack if its own has little room.
struct KernelStack : Stack {
  KernelStack() : Stack(kStackBytes) {}
};

class Host final : public Backend {
 public:
  const DeviceInfo& info() const override {
    return madeOnce([] { return DeviceInfo{processorName(), 0, threadCount()}; });
  }

  void* allocate(std::size_t bytes, Stream) override {
    const std::size_t alignment = bytes >= 2 * kHugePage ? kHugePage : kCacheLine;
    void* memory = nullptr;
    if (posix_memalign(&memory, alignment, bytes) != 0) {
      throw DeviceError(join("out of memory: cannot allocate ", bytes, " bytes on the host"));
    }
    if (alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
  }

  void release(void* memory, Stream) noexcept override { std::free(memory); }

  void* borrowTemporaries(std::size_t bytes, Stream) override {
    ThreadState& state = perThread<ThreadState>();
    if (bytes > kLargestArena || state.isArenaLent) return nullptr;
    if (state.arenaBytes < bytes) {
      state.arena = Buffer(Device::cpu(), bytes);
      state.arenaBytes = bytes;
    }
    state.isArenaLent = true;
    return state.arena.data();
  }

  /// Only a simulated GPU has resident grids, and it keeps the registers of all their threads.
  std::int64_t residentBlocks(const Launch& launch) override {
    constexpr std::int64_t kMostBlocks = 32;
    return std::min(launch.grid[0], kMostBlocks);
  }

  void returnTemporaries(void*) noexcept override { perThread<ThreadState>().isArenaLent = false; }

  void zero(void* memory, std::size_t bytes, Stream) override {
    overBytes(bytes, [memory](std::int64_t offset, std::int64_t length) {
      std::memset(static_cast<char*>(memory) + offset, 0, length);
    });
  }

  void copyBytes(void* to, const void* from, std::size_t bytes, Stream) override {
    overBytes(bytes, [=](std::int64_t offset, std::int64_t length) {
      std::memcpy(static_cast<char*>(to) + offset, static_cast<const char*>(from) + offset, length);
    });
  }

  void copyStrided(const StridedCopy& copy, Stream) override {
    const auto copyRows = [&copy](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) copyRow(copy, row);
    };
    const std::int64_t rows = copy.count / copy.extents[0];
    if (copy.count * copy.elementSize < kPiece) return copyRows(0, rows);
    runTasks(rows, copyRows);
  }

  std::shared_ptr<const LoadedCode> load(const Variant& variant) override {
    if (variant.entries.size() < variant.functions.size()) {
      throw Error("a variant for the host has no code");
    }
    const auto code = std::make_shared<LoadedCode>();
    for (const HostFunction& entry : variant.entries) code->functions.push_back(&entry);
    return code;
  }

  void launch(const Launch& launch, Stream, const StopFlag& stop) override {
    const auto run = [&](std::int64_t begin, std::int64_t end) {
      const auto& function = *static_cast<const HostFunction*>(launch.function);
      function(launch.words.data(), launch.grid.data(), begin, end, stop);
    };
    const std::int64_t tasks = launch.grid[0] * launch.grid[1] * launch.grid[2];
    const auto runAll = [&] { return launch.parallel ? runTasks(tasks, run) : run(0, tasks); };
    if (stackLeft() >= kAmpleStack) return runAll();
    perThread<KernelStack>().run(runAll);
  }

  LatchRef borrowLatch() override {
    std::forward_list<HostLatch>& latches = perThread<ThreadState>().latches;
    const auto found = std::ranges::find(latches, false, &HostLatch::isLent);
    HostLatch& own = found != latches.end() ? *found : latches.emplace_front();
    own.latch = {0, 0, &own.failure};
    own.failure.tag = 0;
    own.isLent = true;
    return {&own.latch, &own.failure};
  }

  void returnLatch(LatchRef latch) noexcept override {
    for (HostLatch& own : perThread<ThreadState>().latches) own.isLent &= &own.latch != latch.latch;
  }

  double time(Stream, const std::function<void()>& enqueue) override {
    const auto start = std::chrono::steady_clock::now();
    enqueue();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

constinit Host theHost;

}  // namespace

Backend& host() { return theHost; }

}  // namespace ndk::rt::cpu
