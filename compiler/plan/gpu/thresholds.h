#pragma once

#include <cstdint>

/// The thresholds of the heuristics for a GPU.
namespace ndk::middle {

constexpr int kWarp = 32;
constexpr int kBlockThreads = 256;
constexpr int kLargestBlock = 1024;

/// The items of a thread that takes part in a counter's scan.
constexpr int kCounterItems = 16;

/// Each split leaves a far shorter loop, or goes on to the next one of the kernel.
constexpr int kMostGpuSplits = 6;

}  // namespace ndk::middle
