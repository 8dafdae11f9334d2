#pragma once

#include "compiler/codegen/common/builder.h"
#include "compiler/ir/function.h"

namespace ndk::codegen {

/// Adds `function` to `module` under its name: as a kernel for a GPU, or else as an `rt::CpuEntry`.
/// `wider` is empty, or the processors of the `rt::InstructionSet`s after the first: a function
/// with a SIMD loop is then compiled for them too, and picks its code when it runs.
void emitFunction(llvm::Module& module, const ir::Function& function, Processor processor,
                  std::span<const Processor> wider = {});

}  // namespace ndk::codegen
