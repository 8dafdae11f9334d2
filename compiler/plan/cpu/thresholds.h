#pragma once

#include <cstdint>


/// The thresholds of the heuristics for a CPU.
namespace ndk::middle {

/// One split leaves so few partial sums that one task can combine them.
constexpr int kMostCpuSplits = 1;

}  // namespace ndk::middle
