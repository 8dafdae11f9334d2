#pragma once

#include <array>

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// A nest mapped to threads or tasks. Its code still speaks of sizes, scalars and dims.
struct Launch {
  ir::Block body;
  std::array<ir::Expr, 3> grid;  ///< Launch-invariant; a null one is 1.
  ir::Expr when;
  int threads = 1;
  int residentBlocks = 0;
  ir::Expr task;  ///< CPU: the variable that numbers the tasks.
  ir::Expr work;  ///< CPU: about how many operations they do in all.
};

/// Makes a function of `launch`, adds it to `schedule`, and gives the step that runs it.
rt::Step finish(Workspace& work, Launch launch, ir::SizeBuilder& sizes, Schedule& schedule);

}  // namespace ndk::schedule
