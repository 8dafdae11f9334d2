#pragma once

#include <span>

#include "compiler/analysis/simd.h"

/// The choices that depend on the instruction set. A compiled object has each function for three
/// sets, so code generation asks for these as it comes to each.
namespace ndk::middle {

/// How a vector loop runs. If it has an `obstacle`, it runs serially instead.
struct SimdLoop : SimdForm {
  unsigned lanes = 0;
  /// Every vector runs under a mask, so that one copy of the body serves all the iterations.
  bool masksAll = false;
  /// The last vector moves back over iterations that are done, so that none is left over.
  bool overlaps = false;
  /// Iterations that are left over run under a mask, rather than one by one.
  bool masksRemainder = false;
};

/// For the instruction set that has `vectorBits`. What one has an obstacle for, any wider one has.
SimdLoop planSimdLoop(const ir::Function& function, const ir::Stmt& loop, unsigned vectorBits);

/// Whether `statements` are harmless with no lane active, and cost less than a branch around them.
bool isTrifling(std::span<const ir::Stmt> statements);

inline bool hasMaskedMoves(unsigned vectorBits, int elementBytes) {
  return vectorBits >= (elementBytes >= 4 ? 256U : 512U);
}

/// Overlapping vectors align their stores if there are this many, since that costs one more.
constexpr unsigned kFewestAlignedVectors = 8;
/// Elements that are further apart than this are gathered, rather than loaded and shuffled.
constexpr std::int64_t kWidestShuffledStride = 4;

}  // namespace ndk::middle
