#pragma once

#include <string>
#include <vector>

#include "compiler/ir/kernel.h"
#include "runtime/descriptor/descriptor.h"

namespace ndk::ir {

/// One 64-bit argument, and what the body calls it.
struct Argument {
  rt::Word::Kind kind = rt::Word::Kind::Size;
  ArrayId array = ArrayId::None;  ///< For `Array` and `Temporary`.
  /// For `Size`, `ScalarReal` and `ScalarImag`: the variable that holds the word's low bits. It is
  /// never complex, since each part has a word of its own.
  Expr variable;
  bool readOnly = false;  ///< Nothing writes the array during the launch.
};

/// What one launch runs: lowered code, which a back end only translates. No `Size` or `Scalar`
/// is left in it, and every access is in range.
struct Function {
  std::string name;           ///< A C identifier.
  std::vector<Array> arrays;  ///< Some may be unused.
  /// Holds a `Latch` and a `Tag` if the body has a `Report` or a `complex128` atomic.
  std::vector<Argument> arguments;
  bool strict = false;
  bool fast = false;

  int threads = 1;  ///< GPU: the size of a block.
  /// GPU: if not 0, registers are rationed so that this many blocks fit on a multiprocessor.
  int residentBlocks = 0;
  Expr task;  ///< CPU: the `int64` variable that numbers the tasks.
  /// Of a resident grid: a variable that each thread changes alike, at each iteration of a loop of
  /// stages.
  Expr iteration;

  Block body;  ///< One GPU thread, or one CPU task.

  const Array& operator[](ArrayId id) const { return arrays[static_cast<std::size_t>(id)]; }
};

}  // namespace ndk::ir
