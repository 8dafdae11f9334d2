#pragma once

#include "runtime/descriptor/descriptor.h"
#include "runtime/support/instruction_set.h"

namespace ndk::middle {

/// What plans may count on in the machine. The number of processors is not here: it is a size of
/// the call, so that a compiled object can ask the machine that it runs on.
struct TargetInfo {
  rt::Target kind = rt::Target::Cuda;

  int architecture = 0;             ///< Of a GPU: 90 for sm_90.
  int sharedBytesPerBlock = 0;      ///< That a kernel may declare.
  int dynamicSharedBytes = 0;       ///< That a launch may give a block.
  int sharedBytesPerProcessor = 0;  ///< For all the blocks that are resident on one.
  int registersPerProcessor = 0;    ///< Of 32 bits.
  int threadsPerProcessor = 0;      ///< That can be resident on one.

  bool isExact = false;  ///< The code need not run on any later architecture.

  /// Of a CPU: those of the narrowest instruction set that the code is for; 0 for scalar code.
  int vectorBits = 0;

  bool isGpu() const { return kind != rt::Target::Cpu; }
};

/// The GPU that is planned for where there is no device and no `--arch`.
constexpr int kDefaultArchitecture = 90;

/// An architecture that is newer than any known gets the limits that all recent ones meet.
TargetInfo gpuTarget(rt::Target kind, int architecture, bool isExact = false);
TargetInfo cpuTarget(rt::InstructionSet narrowest);

}  // namespace ndk::middle
