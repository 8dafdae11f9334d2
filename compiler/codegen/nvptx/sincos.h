#pragma once

#include <llvm/IR/Module.h>

namespace ndk::codegen {

/// Where a block calls libdevice for both the sine and the cosine of one angle, makes that one
/// call, which reduces the angle once.
void pairSinesWithCosines(llvm::Module& module);

}  // namespace ndk::codegen
