#pragma once

#include <chrono>

#include "runtime/bind/call.h"
#include "runtime/device/backend.h"

namespace ndk::rt {

/// Tells a caller, which may be null, that something slow goes on for as long as this lives, and
/// gives it the chance to end that.
class Waiting {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Waiting(Caller* caller) : caller_(caller) {
    if (caller_) caller_->beginWait();
  }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting() {
    if (caller_) caller_->endWait();
  }

  /// Polls the caller, unless that was done a moment ago.
  void pollIfDue();
  /// As `Backend::wait`, with polls meanwhile. `backend` must be current.
  void await(Backend& backend, Stream stream);

 private:
  Caller* caller_;
  Clock::time_point due_;
};

/// Waits, with polls, for the default stream of each open GPU, and so for every blocking stream.
void awaitDefaultStreams(Caller& caller);

/// Keeps a long run of launches from getting far ahead of a GPU, so that little is left in its
/// queue if the call is ended. It does so by waiting now and then, which idles the GPU for
/// microseconds.
class Pacer {
 public:
  /// About as many as the driver queues before a launch blocks. A call with fewer need never wait.
  static constexpr int kQueueLength = 1000;

  /// Says that the call is bound to wait, so that nothing is lost by waiting early.
  void expectWaits();
  void countLaunch(Waiting& waiting, Backend& backend, Stream stream);

 private:
  int batch_ = kQueueLength;  ///< The launches between waits.
  int queued_ = 0;
  bool expectsWaits_ = false;
};

/// Chooses how many iterations of a loop each launch of a resident function makes, so that one
/// takes about a twentieth of a second.
class Slices {
 public:
  explicit Slices(Wide first);

  std::int64_t length() const { return length_; }
  /// The length of a slice that starts now. The one before must just have ended.
  std::int64_t next();

 private:
  std::int64_t length_;
  Waiting::Clock::time_point start_;
};

}  // namespace ndk::rt
