#include "runtime/support/instruction_set.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "runtime/support/fork_delay.h"

namespace ndk::rt {
namespace {

InstructionSet detect() {
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v4")) return InstructionSet::Avx512;
  return __builtin_cpu_supports("x86-64-v3") ? InstructionSet::Avx2 : InstructionSet::Baseline;
}

InstructionSet cap() {
  const char* setting = std::getenv("NDK_INSTRUCTION_SET");
  const std::string_view name = setting != nullptr ? setting : "";
  if (name == "baseline") return InstructionSet::Baseline;
  return name == "avx2" ? InstructionSet::Avx2 : InstructionSet::Avx512;
}

}  // namespace

InstructionSet instructionSet() {
  return madeOnce([] { return std::min(detect(), cap()); });
}

bool isInstructionSetCapped() { return instructionSet() != detect(); }

}  // namespace ndk::rt

std::int32_t ndk_instruction_set_v1() {
  return static_cast<std::int32_t>(ndk::rt::instructionSet());
}
