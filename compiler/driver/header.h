#pragma once

#include <span>
#include <string>

#include "runtime/descriptor/descriptor.h"

namespace ndk::driver {

/// One kernel of a compiled object. The object must define, as global symbols:
/// - `descriptorSymbol`: the bytes of `rt::serialise(*descriptor)`, at any alignment;
/// - each name in the `functions` of each `Target::Cpu` variant, as an `rt::CpuEntry`.
/// The header takes the addresses of those, so the object needs no table of its own. All of these
/// names must be C identifiers that no other file's kernels have.
struct HeaderKernel {
  const rt::Descriptor* descriptor = nullptr;
  std::string descriptorSymbol;
  std::string comment;  ///< What stands above the kernel in the source, without comment marks.
};

/// The text of the header through which C++ and C call these kernels. Generics that every variant
/// guards to one type, by a guard `Eq(Generic, Constant)`, are written as that type.
std::string generateHeader(std::span<const HeaderKernel> kernels);

}  // namespace ndk::driver
