#pragma once

#include "compiler/ir/expr.h"

namespace ndk::ir {

/// What an operation takes on a processor, from the least to the most.
enum class Cost : std::uint8_t {
  Plain,
  Exact,     ///< An integer quotient, or a math function that only picks or rounds.
  Iterated,  ///< A float quotient or a square root.
  Library,   ///< Any other math function.
};

/// That of the costliest operation in `expr`.
Cost costOf(Expr expr);

/// About how many instructions the outermost operation of `node` takes.
int cpuInstructionsOf(Expr node);
int gpuInstructionsOf(Expr node);

/// Those of a math function that a library computes.
constexpr int kCpuCallInstructions = 16;
constexpr int kGpuCallInstructions = 20;

}  // namespace ndk::ir
