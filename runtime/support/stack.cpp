#include "runtime/support/stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdint>
#include <exception>

namespace ndk::rt {
namespace {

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

struct Extent {
  void* lowest = nullptr;
  std::size_t bytes = 0;
};

Extent extentOfOwnStack() {
  Extent extent;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return extent;
  pthread_attr_getstack(&attributes, &extent.lowest, &extent.bytes);
  pthread_attr_destroy(&attributes);
  return extent;
}

}  // namespace

Stack::Stack(std::size_t bytes)
    : bytes_(bytes + kGuardBytes),
      memory_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)) {
  if (memory_ == MAP_FAILED) return;
  mprotect(memory_, kGuardBytes, PROT_NONE);
  madvise(memory_, bytes_, MADV_NOHUGEPAGE);
}

Stack::~Stack() {
  if (memory_ != MAP_FAILED) munmap(memory_, bytes_);
}

void Stack::run(const std::function<void()>& work) {
  if (memory_ == MAP_FAILED) return work();
  Job job{work, nullptr};
  const auto address = reinterpret_cast<std::uintptr_t>(&job);
  ucontext_t caller;
  ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = memory_, .ss_flags = 0, .ss_size = bytes_};
  callee.uc_link = &caller;
  makecontext(&callee, reinterpret_cast<void (*)()>(&enter), 2,
              static_cast<unsigned>(address >> 32), static_cast<unsigned>(address));
  swapcontext(&caller, &callee);
  if (job.error) std::rethrow_exception(job.error);
}

std::size_t stackLeft() {
  static thread_local const Extent extent = extentOfOwnStack();
  const std::size_t left = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) -
                           reinterpret_cast<std::uintptr_t>(extent.lowest);
  return left < extent.bytes ? left : 0;
}

}  // namespace ndk::rt
