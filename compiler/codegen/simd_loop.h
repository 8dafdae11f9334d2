#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/codegen/expressions.h"
#include "compiler/codegen/simd_plan.h"

namespace ndk::codegen {

/// Emits `loop` with `plan.lanes` iterations at a time. `baseOf` gives the address of an array.
void emitSimdLoop(Builder& b, Expressions& values, const ir::Function& function,
                  const ir::Stmt& loop, const SimdPlan& plan,
                  llvm::function_ref<Value*(ir::ArrayId)> baseOf);

}  // namespace ndk::codegen
