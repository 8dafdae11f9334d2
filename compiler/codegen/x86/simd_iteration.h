#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/codegen/common/expressions.h"
#include "compiler/plan/cpu/simd_loop.h"

namespace ndk::codegen {

/// Gives the address of an array.
using BaseOf = llvm::function_ref<Value*(ir::ArrayId)>;

/// Emits the body of `loop` once, for the iterations from `first` on, one in each lane. `mask` is
/// null if all lanes are active; one at least is.
void emitSimdIteration(Builder& b, Expressions& values, const ir::Function& function,
                       const ir::Stmt& loop, const middle::SimdLoop& simd, BaseOf baseOf,
                       Value* first, Value* mask);

}  // namespace ndk::codegen
