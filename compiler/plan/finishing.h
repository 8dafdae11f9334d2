#pragma once

#include <cstdint>

/// The thresholds of the passes that make a function of a thread's or a task's code.
namespace ndk::middle {

/// From this many checks in a row, one branch around them all costs less than recording each.
constexpr int kFewestChecksPerBranch = 4;

/// A constant up to this is added to an offset after that is widened, where a GPU takes it as part
/// of the address and it costs no instruction.
constexpr std::int64_t kMostImmediateOffset = 1 << 22;

}  // namespace ndk::middle
