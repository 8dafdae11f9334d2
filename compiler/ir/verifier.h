#pragma once

#include "compiler/ir/function.h"
#include "compiler/ir/kernel.h"

namespace ndk::ir {

/// Checks scopes, types and the rules in stmt.h; throws `InternalError` at the first breach.
void verify(const Kernel& kernel);
void verify(const Function& function);

}  // namespace ndk::ir
