#pragma once

#include <llvm/IR/IRBuilder.h>

#include "compiler/codegen/common/effort.h"

/// Lets the tasks of a launch be cut short. The checks are added after LLVM's optimiser has run, so
/// that they are in its way nowhere.
namespace ndk::codegen {

/// Keeps `address`, the integer address of an `rt::StopFlag`, for `addStopChecks` to find. The
/// builder must be in the entry block of a function that returns nothing.
void markStopFlag(llvm::IRBuilderBase& builder, llvm::Value* address);

/// Makes each marked function return once its flag is set, from any loop that could run for long.
/// With the least `effort` every loop gets a check, since bounding many loops takes cubic time.
void addStopChecks(llvm::Module& module, Effort effort);

}  // namespace ndk::codegen
