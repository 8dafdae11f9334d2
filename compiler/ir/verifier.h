#pragma once

#include "compiler/ir/function.h"
#include "compiler/ir/kernel.h"
#include "compiler/ir/program.h"

namespace ndk::ir {

/// Checks scopes, types and the rules in stmt.h; throws `InternalError` at the first breach.
void verify(const Kernel& kernel);
void verify(const Function& function);
/// `steps` are those of the `Repeat`s that may be around `stage`.
void verify(const Stage& stage, std::span<const Array> arrays, std::span<const Dimension> steps);

}  // namespace ndk::ir
