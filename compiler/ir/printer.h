#pragma once

#include <string>

#include "compiler/ir/function.h"
#include "compiler/ir/kernel.h"

namespace ndk::ir {

std::string print(const Kernel& kernel);
std::string print(const Function& function);
/// In the kernel language's notation, with the names that `kernel` gives sizes and scalars.
std::string print(const Kernel& kernel, Expr expr);

}  // namespace ndk::ir
