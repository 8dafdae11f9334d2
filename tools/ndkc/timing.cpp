#include "tools/ndkc/timing.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <vector>

#include "runtime/device/devices.h"

namespace ndk::cli {
namespace {

constexpr double kBudgetSeconds = 0.3;
/// Short work is repeated to fill a sample, so that the clock's own cost does not count.
constexpr double kSampleSeconds = 0.005;
constexpr std::size_t kFewestSamples = 3;

double secondsForBatch(Device device, int count, const std::function<void()>& work) {
  const auto batch = [&] {
    for (int i = 0; i < count; ++i) work();
  };
  if (device.is_cuda()) return rt::timeOnDevice(device, nullptr, batch);
  const auto start = std::chrono::steady_clock::now();
  batch();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

double secondsFor(Device device, const std::function<void()>& work) {
  int count = 1;
  while (count < 1 << 20 && secondsForBatch(device, count, work) < kSampleSeconds) count *= 2;
  std::vector<double> samples;
  for (double spent = 0; spent < kBudgetSeconds || samples.size() < kFewestSamples;) {
    spent += std::max(samples.emplace_back(secondsForBatch(device, count, work)), kSampleSeconds);
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2] / count;
}

double copyRate(Device device) {
  const std::size_t bytes = std::size_t{device.is_cuda() ? 512U : 256U} << 20;
  const rt::Buffer from(device, bytes);
  const rt::Buffer to(device, bytes);
  const auto copyOnHost = [&](std::int64_t begin, std::int64_t end) {
    std::memcpy(static_cast<char*>(to.data()) + (begin << 20),
                static_cast<char*>(from.data()) + (begin << 20), (end - begin) << 20);
  };
  const auto copy = [&] {
    if (device.is_cuda()) return rt::copyBytes(to.data(), device, from.data(), device, bytes);
    rt::parallelFor(static_cast<std::int64_t>(bytes >> 20), copyOnHost);
  };
  // Pages that were never written are all one page of zeros, which reads from the cache.
  if (device.is_cuda()) {
    rt::zeroBytes(from.data(), device, bytes);
  } else {
    std::memset(from.data(), 1, bytes);
  }
  return 2 * static_cast<double>(bytes) / secondsFor(device, copy);
}

}  // namespace ndk::cli
