#include "compiler/pipeline/units.h"

#include <fmt/format.h>

#include "compiler/ir/printer.h"
#include "compiler/ir/verifier.h"
#include "compiler/plan/cpu/schedule.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/support/invariant.h"

namespace ndk::middle {
namespace {

using namespace ir;

std::string headingOf(const Workspace& work) {
  const char* target = work.isGpu() ? "GPU" : "CPU";
  return fmt::format("// of {}, for a {}\n", work.request.kernel.name, target);
}

std::string remarksOf(const Workspace& work) {
  std::string text;
  for (const Remark& remark : work.remarks) {
    text += "remark " + printRecord(remark);
    if (remark.site != SiteId::None) {
      const std::uint32_t offset = work.request.kernel[remark.site].range.begin;
      text += fmt::format(" at line {}", work.request.file.positionOf(offset).line);
    }
    text += '\n';
  }
  return text;
}

}  // namespace

std::string printed(const Checking&, const Kernel& kernel) { return print(kernel); }

std::string printed(const Workspace&, const Kernel& kernel) { return print(kernel); }

std::string printed(const Workspace& work, const Partition& partition) {
  return headingOf(work) + print(partition.kernel) + remarksOf(work);
}

std::string printed(const Workspace& work, const Program& program) {
  return headingOf(work) + print(work.request.kernel, work.arrays, program.body) + remarksOf(work);
}

std::string printed(const Workspace& work, const Stage& stage, const std::string& schedule) {
  return headingOf(work) + schedule + print(work.request.kernel, work.arrays, {stage}) +
         remarksOf(work);
}

std::string printed(const Workspace& work, const Launch& launch) {
  return launch.function ? printed(work, *launch.function) : printed(work, launch.stage);
}

std::string printed(const Workspace& work, const GpuLaunch& launch) {
  return printed(work, wholeStageOf(launch), printSchedule(launch.schedule));
}

std::string printed(const Workspace& work, const CpuLaunch& launch) {
  return printed(work, launch.stage, printSchedule(launch.schedule));
}

std::string printed(const Workspace& work, const Function& function) {
  std::string text = headingOf(work) + print(function) + remarksOf(work);
  for (const Expr guard : work.assume.guards())
    text += "guard " + print(work.request.kernel, guard) + '\n';
  return text;
}

std::string printed(const Workspace& work, const Launches& launches) {
  std::string text = headingOf(work);
  for (const Function& function : launches.functions) text += print(function);
  return text + remarksOf(work);
}

void verified(const Checking& checking, const Kernel& kernel) {
  if (!checking.diagnostics.hasErrors()) verify(kernel);
}

void verified(const Workspace&, const Kernel& kernel) { verify(kernel); }

void verified(const Workspace&, const Partition& partition) { verify(partition.kernel); }

void verified(const Workspace& work, Program& program) {
  for (const Stage* stage : stagesOf(program.body)) verified(work, *stage);
}

void verified(const Workspace& work, const Stage& stage) {
  verify(stage, work.arrays,
         std::span(work.steps).first(stage.isPrologueOrEpilogue() ? 0 : work.steps.size()));
}

void verified(const Workspace& work, const Launch& launch) {
  launch.function ? verify(*launch.function) : verified(work, launch.stage);
}

void verified(const Workspace& work, const GpuLaunch& launch) {
  verified(work, wholeStageOf(launch));
  std::int64_t bytes = 0;
  for (const ArrayId id : arraysWritten(launch.stage.body)) {
    if (work[id].space != Space::Shared) continue;
    std::int64_t elements = 1;
    for (const Expr dim : work[id].shape) elements *= *dim.integer();
    bytes += elements * sizeOf(work[id].type);
  }
  invariant(bytes <= launch.schedule.sharedBytes,
            "a block has more shared memory than its schedule");
}

void verified(const Workspace&, const Function& function) { verify(function); }

void verified(const Workspace&, const Launches& launches) {
  for (const Function& function : launches.functions) verify(function);
}

}  // namespace ndk::middle
