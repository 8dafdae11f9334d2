#pragma once

#include <cstdint>

namespace ndk::rt {

/// The x86-64 levels 1, 3 and 4. Compiled objects hold these numbers.
enum class InstructionSet : std::int32_t { Baseline = 0, Avx2 = 1, Avx512 = 2 };

/// The widest that this machine has, or that `NDK_INSTRUCTION_SET` (`baseline` or `avx2`) allows.
/// The variable is for tests, and is read once.
InstructionSet instructionSet();

/// Whether `NDK_INSTRUCTION_SET` rules out something that this machine has.
bool isInstructionSetCapped();

}  // namespace ndk::rt

/// `instructionSet`, for compiled objects, which pick their code by it.
extern "C" std::int32_t ndk_instruction_set_v1();
