#include "compiler/analysis/safety/watchdog.h"

#include <isl/ctx.h>
#include <pthread.h>

#include <algorithm>
#include <system_error>

namespace ndk::safety {
namespace {

// One hard index comes up in several questions, so each that is stopped halves the limit.
constexpr std::chrono::milliseconds kFirstLimit(2000);
constexpr std::chrono::milliseconds kLeastLimit(250);
constexpr std::chrono::milliseconds kPause(50);

}  // namespace

Watchdog::Watchdog(isl_ctx* context) : context_(context), limit_(kFirstLimit) {
  pthread_getcpuclockid(pthread_self(), &clock_);
  startQuestion();
  try {
    thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  } catch (const std::system_error&) {
    return;  // A process that may start no thread still compiles, without the limit.
  }
}

void Watchdog::startQuestion() {
  const std::scoped_lock lock(mutex_);
  if (isl_ctx_last_error(context_) != isl_error_none && isl_ctx_aborted(context_) != 0) {
    limit_ = std::max(limit_ / 2, kLeastLimit);
  }
  start_ = timeSpent();
  isl_ctx_resume(context_);
}

std::chrono::nanoseconds Watchdog::timeSpent() const {
  timespec time{};
  clock_gettime(clock_, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void Watchdog::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, stop, kPause, [&] { return stop.stop_requested(); })) {
    if (timeSpent() - start_ > limit_) isl_ctx_abort(context_);
  }
}

}  // namespace ndk::safety
