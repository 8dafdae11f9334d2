#pragma once

#include "compiler/codegen/builder.h"
#include "compiler/ir/function.h"

namespace ndk::codegen {

/// Adds `function` to `module` under its name: as a kernel for a GPU, or else as an `rt::CpuEntry`.
void emitFunction(llvm::Module& module, const ir::Function& function, Processor processor);

}  // namespace ndk::codegen
