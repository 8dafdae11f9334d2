#pragma once

#include <llvm/IR/Module.h>

/// Keeps code away from the forms that LLVM's back end or NVIDIA's assembler compiles wrongly.
namespace ndk::codegen {

/// Must follow the optimiser, which would restore those forms.
void avoidKnownFaults(llvm::Module& module);

}  // namespace ndk::codegen
