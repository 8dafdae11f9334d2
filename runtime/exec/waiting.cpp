#include "runtime/exec/waiting.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace ndk::rt {
namespace {

using namespace std::chrono_literals;

/// A poll from Python takes its lock, which another thread may keep for 5 ms.
constexpr auto kPollInterval = 100ms;
/// After spinning for a whole interval, oversleeping by this much costs 1% at most.
constexpr auto kNap = 1ms;
constexpr auto kLongestBacklog = 200ms;
constexpr int kFirstBatch = 16;
constexpr auto kSliceTime = 50ms;
constexpr double kMostSliceGrowth = 8;
/// Iterations that are skipped take no time, so a slice must not grow without end.
constexpr std::int64_t kLongestSlice = 1 << 16;

}  // namespace

void Waiting::pollIfDue() {
  if (!caller_) return;
  const Clock::time_point now = Clock::now();
  if (now < due_) return;
  if (std::exchange(due_, now + kPollInterval) != Clock::time_point()) caller_->poll();
}

void Waiting::await(Backend& backend, Stream stream) {
  for (Clock::time_point start; caller_ && !backend.isIdle(stream); pollIfDue()) {
    if (start == Clock::time_point()) start = Clock::now();
    if (Clock::now() - start > kPollInterval) std::this_thread::sleep_for(kNap);
  }
  backend.wait(stream);
}

void awaitDefaultStreams(Caller& caller) {
  Waiting waiting(&caller);
  for (Backend* gpu : cuda::openGpus()) {
    const Backend::Scope scope(*gpu);
    waiting.await(*gpu, nullptr);
  }
}

void Pacer::expectWaits() {
  if (!std::exchange(expectsWaits_, true)) batch_ = kFirstBatch;
}

void Pacer::countLaunch(Waiting& waiting, Backend& backend, Stream stream) {
  if (++queued_ < batch_) return;
  const Waiting::Clock::time_point start = Waiting::Clock::now();
  waiting.await(backend, stream);
  const double room =
      kLongestBacklog / std::chrono::duration<double>(Waiting::Clock::now() - start);
  batch_ = static_cast<int>(std::clamp(batch_ * std::min(room, 2.0), 1.0, double{kQueueLength}));
  queued_ = 0;
}

Slices::Slices(Wide first)
    : length_(static_cast<std::int64_t>(std::clamp<Wide>(first, 1, kLongestSlice))) {}

std::int64_t Slices::next() {
  const Waiting::Clock::time_point now = Waiting::Clock::now(), before = std::exchange(start_, now);
  if (before == Waiting::Clock::time_point()) return length_;
  const double room =
      std::min(kSliceTime / std::chrono::duration<double>(now - before), kMostSliceGrowth);
  const auto scaled = static_cast<std::int64_t>(static_cast<double>(length_) * room);
  return length_ = std::clamp<std::int64_t>(scaled, 1, kLongestSlice);
}

}  // namespace ndk::rt
