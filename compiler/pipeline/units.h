#pragma once

#include <string>

#include "compiler/lower/common/launch.h"
#include "compiler/lower/cpu/launch.h"
#include "compiler/lower/gpu/launch.h"
#include "compiler/partition/partition.h"
#include "compiler/resident/steps.h"
#include "compiler/support/diagnostics.h"
#include "compiler/variant/workspace.h"

/// How the runner shows and checks each unit of IR that a pass may work on.
namespace ndk::middle {

/// What the passes over a kernel share.
struct Checking {
  const SourceFile& file;
  Diagnostics& diagnostics;
  safety::Facts facts;
};

/// The IR, followed by the remarks so far.
std::string printed(const Checking& checking, const ir::Kernel& kernel);
std::string printed(const Workspace& work, const ir::Kernel& kernel);
std::string printed(const Workspace& work, const Partition& partition);
std::string printed(const Workspace& work, const ir::Program& program);
std::string printed(const Workspace& work, const Stage& stage, const std::string& schedule = {});
std::string printed(const Workspace& work, const Launch& launch);
std::string printed(const Workspace& work, const GpuLaunch& launch);
std::string printed(const Workspace& work, const CpuLaunch& launch);
std::string printed(const Workspace& work, const ir::Function& function);
std::string printed(const Workspace& work, const Launches& launches);

/// These throw `InternalError` for IR that breaks a rule.
void verified(const Checking& checking, const ir::Kernel& kernel);
void verified(const Workspace& work, const ir::Kernel& kernel);
void verified(const Workspace& work, const Partition& partition);
void verified(const Workspace& work, ir::Program& program);
void verified(const Workspace& work, const Stage& stage);
void verified(const Workspace& work, const Launch& launch);
void verified(const Workspace& work, const GpuLaunch& launch);
void verified(const Workspace& work, const ir::Function& function);
void verified(const Workspace& work, const Launches& launches);

}  // namespace ndk::middle
