#pragma once

#include "compiler/codegen/common/builder.h"

namespace ndk::codegen {

/// `StmtKind::Print`, on either target.
void emitPrint(Builder& b, llvm::StringRef format, Values arguments);

}  // namespace ndk::codegen
