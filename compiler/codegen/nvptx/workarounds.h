#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <string_view>

/// Keeps code away from the forms that LLVM's back end or NVIDIA's assembler compiles wrongly.
namespace ndk::codegen {

/// Must follow the optimiser, which would restore those forms.
void avoidKnownFaults(llvm::Module& module);

/// The assembler negates a 16-bit integer in 32 bits, and then takes 32768 for a valid result. This
/// respells each `neg`, `abs` and `sub` of that width. It works on PTX, since LLVM's back end can
/// narrow an operation to 16 bits by itself.
std::string withoutShortNegations(std::string_view ptx);

}  // namespace ndk::codegen
