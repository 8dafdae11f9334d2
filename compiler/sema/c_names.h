#pragma once

#include <string_view>

#include "compiler/sema/library.h"

/// The constants of C and the intrinsics of CUDA that have one meaning here.
namespace ndk::sema {

/// The value of `M_PI`, `INT_MAX` and their kin, or null.
Value constantOfC(std::string_view name, ir::Context& context);

/// `__expf`, `__float_as_int` and their kin, or null.
const Builtin* findIntrinsic(std::string_view name);

}  // namespace ndk::sema
