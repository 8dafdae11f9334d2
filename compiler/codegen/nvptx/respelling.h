#pragma once

#include <string>
#include <string_view>

namespace ndk::codegen {

/// PTX of the same meaning, without the forms that NVIDIA's assembler compiles wrongly. It
/// works on text, since LLVM's back end makes such forms by itself.
std::string respellForAssembler(std::string_view ptx);

}  // namespace ndk::codegen
