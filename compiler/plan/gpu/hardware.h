#pragma once

/// What holds for every GPU that the compiler supports. `TargetInfo` has what differs.
namespace ndk::middle {

constexpr int kWarp = 32;
constexpr int kLargestBlock = 1024;
constexpr int kRegisterBytes = 4;
constexpr int kBankBytes = 4;           ///< Each bank of shared memory serves a word of this size.
constexpr int kWidestAccessBytes = 16;  ///< The most that one thread loads or stores at once.
constexpr int kSectorBytes = 32;        ///< The least that moves to or from global memory.
constexpr int kGpuLineBytes = 128;      ///< A cache line.
constexpr int kReservedSharedBytes = 1024;  ///< The driver keeps so much for each block.

/// The architecture that brought `mma.sync` in all our types, and copies in the background.
constexpr int kFirstWithMatrixUnits = 80;
/// The only one that has `wgmma`.
constexpr int kHopper = 90;

}  // namespace ndk::middle
