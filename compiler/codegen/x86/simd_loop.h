#pragma once

#include "compiler/codegen/x86/simd_iteration.h"

namespace ndk::codegen {

/// What a vector loop needs of the scalar code around it.
struct SimdHost {
  BaseOf baseOf;
  /// Runs the iterations of the loop from `begin` up to `end`, one at a time.
  llvm::function_ref<void(Value* begin, Value* end)> emitScalar;
};

/// Emits `loop` with `simd.lanes` iterations at a time.
void emitSimdLoop(Builder& b, Expressions& values, const ir::Function& function,
                  const ir::Stmt& loop, const middle::SimdLoop& simd, const SimdHost& host);

}  // namespace ndk::codegen
