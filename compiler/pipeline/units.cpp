#include "compiler/pipeline/units.h"

#include <fmt/format.h>

#include "compiler/ir/printer.h"
#include "compiler/ir/verifier.h"
#include "compiler/plan/cpu/schedule.h"
#include "compiler/plan/gpu/schedule.h"

namespace ndk::middle {
namespace {

using namespace ir;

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

std::string printed(const Workspace& work, const Program& program) {
  return print(work.request.kernel, work.arrays, program.body) + remarksOf(work);
}

std::string printed(const Workspace& work, const Stage& stage) {
  return printed(work, Program{.body = {stage}});
}

std::string printed(const Workspace& work, const Launch& launch) {
  return launch.function ? printed(work, *launch.function) : printed(work, launch.stage);
}

std::string printed(const Workspace& work, const GpuLaunch& launch) {
  return printSchedule(launch.schedule) + printed(work, wholeStageOf(launch));
}

std::string printed(const Workspace& work, const CpuLaunch& launch) {
  return printSchedule(launch.schedule) + printed(work, launch.stage);
}

std::string printed(const Workspace& work, const Function& function) {
  return print(function) + remarksOf(work);
}

void verified(const Checking& checking, const Kernel& kernel) {
  if (!checking.diagnostics.hasErrors()) verify(kernel);
}

void verified(const Workspace& work, Program& program) {
  for (const Stage* stage : stagesOf(program.body)) verified(work, *stage);
}

void verified(const Workspace& work, const Stage& stage) { verify(stage, work.arrays, work.steps); }

void verified(const Workspace& work, const Launch& launch) {
  launch.function ? verify(*launch.function) : verified(work, launch.stage);
}

void verified(const Workspace& work, const GpuLaunch& launch) {
  verified(work, wholeStageOf(launch));
}

void verified(const Workspace&, const Function& function) { verify(function); }

}  // namespace ndk::middle
