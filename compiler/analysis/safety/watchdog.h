#pragma once

#include <chrono>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <thread>

struct isl_ctx;

namespace ndk::safety {

/// Stops isl once a question has taken too much processor time of the thread that made this. Time
/// for which that thread waits or is suspended does not count.
class Watchdog {
 public:
  explicit Watchdog(isl_ctx* context);

  /// Starts the time afresh, and lets isl work again if it was stopped.
  void startQuestion();

 private:
  std::chrono::nanoseconds timeSpent() const;
  void watch(const std::stop_token& stop);

  isl_ctx* context_;
  std::chrono::milliseconds limit_;
  clockid_t clock_{};
  std::chrono::nanoseconds start_{};
  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::jthread thread_;  ///< Last, so that it ends before the others do.
};

}  // namespace ndk::safety
