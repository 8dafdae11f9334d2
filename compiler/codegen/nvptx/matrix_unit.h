#pragma once

#include "compiler/codegen/common/builder.h"
#include "compiler/ir/stmt.h"

namespace ndk::codegen {

/// Emits one of the statements that move tiles or multiply them, and gives its results. The address
/// of an access follows its operands. `feedsProducts` says that the function has a `StartProduct`.
llvm::SmallVector<Value*> emitTileStatement(Builder& b, const ir::Stmt& stmt, Values operands,
                                            bool feedsProducts);

/// The start of the shared memory that the launch provides.
Value* dynamicSharedMemory(Builder& b);

}  // namespace ndk::codegen
