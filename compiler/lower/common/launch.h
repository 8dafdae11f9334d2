#pragma once

#include <array>
#include <optional>
#include <set>

#include "compiler/ir/function.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// A stage on its way to being one function, and the step that launches it.
struct Launch {
  Stage stage;
  std::array<ir::Expr, 3> grid;  ///< Launch-invariant; a null one is 1.
  int threads = 1;               ///< GPU: in a block.
  int residentBlocks = 0;        ///< As in `ir::Function`.
  ir::Expr task;                 ///< CPU: the variable that numbers the tasks.
  ir::Expr work;                 ///< As in `rt::Step`.

  /// An `int64` that differs between nearly all threads or tasks, in its low 32 bits.
  ir::Expr worker;
  std::set<ir::ArrayId> longAtomicSums;  ///< As in `Workspace`, with any copies in shared memory.
  bool sumsInBlocks = false;             ///< A loop may add very many terms to a variable.

  /// `outline` sets these two, and leaves the stage empty.
  std::optional<ir::Function> function;
  rt::Step step;
};

}  // namespace ndk::middle
