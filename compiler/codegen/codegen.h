#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/ir/function.h"
#include "runtime/descriptor/descriptor.h"

/// The only folder that includes LLVM. Every function here may be called from several threads.
namespace ndk::codegen {

enum class Form : std::uint8_t { LlvmIr, Assembly, Object };

struct GpuOptions {
  int architecture = 90;  ///< As in sm_90; lowered to the newest that LLVM knows.
  /// The path of libdevice.10.bc; if empty, `findLibdevice` is asked when a function needs it.
  std::string libdevice;
  bool isExact = false;  ///< Marks the code as for this architecture alone, which must be sm_90.
};

/// The path of NVIDIA's math library, libdevice.10.bc, or empty if it is not installed. The
/// environment variable `NDK_LIBDEVICE`, if set, is returned as it is.
std::string findLibdevice();

/// `Form::Assembly` is PTX; there is no `Form::Object`. An `int32` offset into an array must keep
/// 2^20 away from the ends of its type, so that constants can be moved into the address.
std::string compileForGpu(std::span<const ir::Function> functions, const GpuOptions& options,
                          Form form = Form::Assembly);

/// Bytes that an object file holds under a global name.
struct DataSymbol {
  std::string name;
  std::string bytes;
};

struct CpuOptions {
  bool forThisMachine = true;  ///< Otherwise for any x86-64.
  std::vector<DataSymbol> data;
  bool hurries = false;  ///< Leaves out LLVM's optimiser, as for the largest functions.
};

/// Each function becomes a global `rt::CpuEntry` of its name.
std::string compileForCpu(std::span<const ir::Function> functions, const CpuOptions& options,
                          Form form = Form::Object);

/// Names this machine's processor and features, on which `forThisMachine` code depends.
std::string hostProcessor();

/// Links the object file in `variant.code` into this process and sets `variant.entries`, which
/// keep it alive.
void loadCpuVariant(rt::Variant& variant);

}  // namespace ndk::codegen
