#include "compiler/driver/large_stack.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <cstdint>
#include <exception>

namespace ndk::driver {
namespace {

/// Address space only: a page takes memory once it is touched.
constexpr std::size_t kStackBytes = std::size_t{512} << 20;
constexpr std::size_t kGuardBytes = 1 << 20;

struct Job {
  const std::function<void()>& work;
  std::exception_ptr error;
};

/// `makecontext` passes only `int`s, so the job's address comes in halves.
void enter(unsigned high, unsigned low) {
  Job& job = *reinterpret_cast<Job*>(std::uintptr_t{high} << 32 | low);
  try {
    job.work();
  } catch (...) {
    job.error = std::current_exception();
  }
}

}  // namespace

void runOnLargeStack(const std::function<void()>& work) {
  void* stack = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return work();
  mprotect(stack, kGuardBytes, PROT_NONE);
  madvise(stack, kStackBytes, MADV_NOHUGEPAGE);

  Job job{work, nullptr};
  const auto address = reinterpret_cast<std::uintptr_t>(&job);
  ucontext_t caller;
  ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = kStackBytes};
  callee.uc_link = &caller;
  makecontext(&callee, reinterpret_cast<void (*)()>(&enter), 2,
              static_cast<unsigned>(address >> 32), static_cast<unsigned>(address));
  swapcontext(&caller, &callee);

  munmap(stack, kStackBytes);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace ndk::driver
