#pragma once

#include <type_traits>

#include "compiler/variant/workspace.h"

/// These let a pass that is written for one unit of IR stand in a list of passes for another.
namespace ndk::middle {

/// A pass over a stage, for each stage of a program.
template <auto Run>
void everyStage(Workspace& work, ir::Program& program) {
  for (Stage* stage : stagesOf(program.body)) Run(work, *stage);
}

/// The same, but for those that are cooperative.
template <auto Run>
void eachStage(Workspace& work, ir::Program& program) {
  for (Stage* stage : stagesOf(program.body)) {
    if (!stage->isCooperative) Run(work, *stage);
  }
}

/// A pass that gives the stages which are to replace one, for each stage that is not cooperative.
template <auto Run>
void expandEach(Workspace& work, ir::Program& program) {
  expandStages(program.body, [&](Stage stage) {
    return stage.isCooperative ? std::vector{std::move(stage)} : Run(work, std::move(stage));
  });
}

/// A pass over a stage or over any launch, for a launch of one target.
template <auto Run, class Unit>
void onLaunch(Workspace& work, Unit& launch) {
  if constexpr (std::is_invocable_v<decltype(Run), Workspace&, Stage&>) {
    Run(work, launch.stage);
  } else {
    Run(work, launch);
  }
}

/// A pass that changes only the workspace.
template <auto Run, class Unit>
void onWorkspace(Workspace& work, Unit&) {
  Run(work);
}

template <auto Run, class Unit>
void gpuOnly(Workspace& work, Unit& unit) {
  if (work.isGpu()) Run(work, unit);
}

template <auto Run, class Unit>
void cpuOnly(Workspace& work, Unit& unit) {
  if (!work.isGpu()) Run(work, unit);
}

}  // namespace ndk::middle
