#include "runtime/cpu/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <climits>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <utility>
#include <vector>

#include "runtime/cpu/cores.h"
#include "runtime/descriptor/message.h"
#include "runtime/device/devices.h"

namespace ndk::rt::cpu {
namespace {

constexpr int kMostThreads = 1024;
/// Bridges the gap between the calls of a loop, at a fraction of the cost of waking a thread.
constexpr std::chrono::microseconds kSpinTime{100};

int chooseThreadCount() {
  const char* setting = std::getenv("NDK_NUM_THREADS");
  if (setting == nullptr || *setting == '\0') {
    const cpu_set_t set = coresOfProcess();
    const long cores = CPU_COUNT(&set) > 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
    const long paid = std::lround(quotaOfCores().value_or(kMostThreads));
    return static_cast<int>(std::clamp<long>(std::min(cores, paid), 1, kMostThreads));
  }
  const std::string_view text = setting;
  int count = 0;
  if (std::from_chars(text.begin(), text.end(), count).ptr != text.end() || count < 1 ||
      count > kMostThreads) {
    throw DeviceError(join("NDK_NUM_THREADS is ", quoted(text), ", but must be a number from 1 to ",
                           kMostThreads));
  }
  return count;
}

/// A counter that threads can wait on. `std::atomic::wait` shares a table among all its users,
/// which a fork may leave in any state.
class alignas(64) Signal {
 public:
  std::uint32_t value() const { return value_.load(); }

  void add(int amount) {
    value_.fetch_add(static_cast<std::uint32_t>(amount));
    if (sleepers_.load() > 0) futex(FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  /// Returns the first value seen that is not `old`.
  std::uint32_t awaitChange(std::uint32_t old) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    for (int spins = 1;; ++spins) {
      if (const std::uint32_t now = value(); now != old) return now;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
      if (spins % 64 != 0) continue;
      if (std::chrono::steady_clock::now() < deadline) {
        sched_yield();
        continue;
      }
      ++sleepers_;
      futex(FUTEX_WAIT_PRIVATE, old);
      --sleepers_;
    }
  }

 private:
  void futex(int operation, std::uint32_t argument) {
    syscall(SYS_futex, &value_, operation, argument, nullptr, nullptr, 0);
  }

  std::atomic<std::uint32_t> value_ = 0;
  std::atomic<int> sleepers_ = 0;
};

/// Each thread starts on a share of its own, so that a repeated call finds its data in the same
/// caches, and then helps with the others'. Nobody waits for a thread that has not joined in.
class Pool {
 public:
  explicit Pool(int threads) : shares_(threads) {}

  /// False if another call has the pool.
  bool tryRun(std::int64_t count, TaskFunction function, const void* context) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    if (!std::exchange(started_, true)) startWorkers();
    const auto threads = std::ssize(shares_);
    for (std::int64_t t = 0; t < threads; ++t) {
      shares_[t].next.store(static_cast<std::int64_t>(Wide{count} * t / threads),
                            std::memory_order_relaxed);
      shares_[t].end = static_cast<std::int64_t>(Wide{count} * (t + 1) / threads);
    }
    Job job{function, context, std::max<std::int64_t>(count / (16 * threads), 1)};
    job_.store(&job);
    posted_.add(1);
    work(job, 0);
    job_.store(nullptr);
    for (std::uint32_t n = working_.value(); n != 0;) n = working_.awaitChange(n);
    busy_.store(false, std::memory_order_release);
    if (job.error) std::rethrow_exception(job.error);
    return true;
  }

 private:
  struct Job {
    TaskFunction function;
    const void* context;
    std::int64_t chunk;
    std::atomic<bool> failed = false;
    std::exception_ptr error = nullptr;
  };

  struct alignas(64) Share {
    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
  };

  /// Threads that cannot be made are done without. Signals are left to the program's own.
  void startWorkers() noexcept {
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kStackBytes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    const auto start = [](void* pool) -> void* { static_cast<Pool*>(pool)->serve(); };
    const cpu_set_t cores = coresOfProcess();
    for (std::size_t t = 1; t < shares_.size(); ++t) {
      pthread_t thread;
      if (pthread_create(&thread, &attributes, start, this) != 0) break;
      pthread_setaffinity_np(thread, sizeof cores, &cores);
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "ndkernel");
    const std::size_t self = ++workers_;
    for (std::uint32_t seen = 0;;) {
      seen = posted_.awaitChange(seen);
      // Counted before the job is read, so that its owner either waits or has withdrawn it.
      working_.add(1);
      if (Job* job = job_.load()) work(*job, self);
      working_.add(-1);
    }
  }

  void work(Job& job, std::size_t self) noexcept {
    try {
      for (std::size_t i = 0; i < shares_.size(); ++i) {
        Share& share = shares_[(self + i) % shares_.size()];
        while (share.next.load(std::memory_order_relaxed) < share.end && !job.failed) {
          const std::int64_t begin = share.next.fetch_add(job.chunk, std::memory_order_relaxed);
          if (begin >= share.end) break;
          job.function(job.context, begin, std::min(begin + job.chunk, share.end));
        }
      }
    } catch (...) {
      if (!job.failed.exchange(true)) job.error = std::current_exception();
    }
  }

  std::vector<Share> shares_;
  std::atomic<bool> busy_ = false;
  bool started_ = false;
  std::atomic<std::size_t> workers_ = 0;
  std::atomic<Job*> job_ = nullptr;
  Signal posted_;
  Signal working_;
};

/// Never freed, since its threads never end.
std::atomic<Pool*> currentPool = nullptr;

Pool& pool() {
  Pool* pool = currentPool.load(std::memory_order_acquire);
  if (pool != nullptr) return *pool;
  static std::atomic<bool> watchesForks = false;
  if (!watchesForks.exchange(true)) pthread_atfork(nullptr, nullptr, [] { currentPool = nullptr; });
  auto* fresh = new Pool(threadCount());
  if (currentPool.compare_exchange_strong(pool, fresh)) return *fresh;
  delete fresh;
  return *pool;
}

}  // namespace

int threadCount() {
  static std::atomic<int> count = 0;
  if (count.load(std::memory_order_relaxed) == 0) count = chooseThreadCount();
  return count.load(std::memory_order_relaxed);
}

void runTasks(std::int64_t count, TaskFunction function, const void* context) {
  if (count > 1 && threadCount() > 1 && pool().tryRun(count, function, context)) return;
  if (count > 0) function(context, 0, count);
}

}  // namespace ndk::rt::cpu

namespace ndk::rt {

void parallelFor(std::int64_t count, const std::function<void(std::int64_t, std::int64_t)>& work) {
  cpu::runTasks(count, work);
}

}  // namespace ndk::rt
