#pragma once

#include <string>

#include "compiler/ir/function.h"
#include "compiler/ir/kernel.h"
#include "compiler/ir/program.h"

namespace ndk::ir {

std::string print(const Kernel& kernel);
std::string print(const Function& function);
/// `arrays` are those of `kernel`, and then any that passes have added.
std::string print(const Kernel& kernel, std::span<const Array> arrays, const Region& region);
std::string_view nameOfRole(Role role);
/// In the kernel language's notation, with the names that `kernel` gives sizes and scalars.
std::string print(const Kernel& kernel, Expr expr);

}  // namespace ndk::ir
