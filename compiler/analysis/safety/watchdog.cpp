#include "compiler/analysis/safety/watchdog.h"

#include <isl/ctx.h>
#include <pthread.h>

namespace ndk::safety {

Watchdog::Watchdog(isl_ctx* context, std::chrono::seconds limit)
    : context_(context), limit_(limit) {
  pthread_getcpuclockid(pthread_self(), &clock_);
  startQuestion();
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void Watchdog::startQuestion() {
  const std::scoped_lock lock(mutex_);
  start_ = timeSpent();
  isl_ctx_resume(context_);
}

std::chrono::nanoseconds Watchdog::timeSpent() const {
  timespec time{};
  clock_gettime(clock_, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void Watchdog::watch(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kPause(100);
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, stop, kPause, [&] { return stop.stop_requested(); })) {
    if (timeSpent() - start_ > limit_) isl_ctx_abort(context_);
  }
}

}  // namespace ndk::safety
