#pragma once

#include "compiler/driver/compilation.h"
#include "tools/ndkc/arguments.h"
#include "tools/ndkc/commands.h"

namespace ndk::cli {

enum class Caching : std::uint8_t { Off, On };

/// Reads and checks a file, or standard input for "-", and prints its warnings.
driver::Module loadModule(const std::string& path, Caching caching, middle::Trace* trace = nullptr);
void printWarnings(const driver::Module& module);

/// The kernel of that name; for an empty name, every kernel.
std::vector<std::size_t> kernelsNamed(const driver::Module& module, const std::string& name);

/// `NAME_vjp`, for all the inputs and outputs that may be floats.
std::size_t gradientOf(const driver::Module& module, std::size_t kernel);

/// The kernel that a command line picks, and its arguments.
struct LoadedCall {
  driver::Module module;
  std::size_t kernel;
  Arguments arguments;

  const sema::KernelInfo& info() const { return module.compilation().info(kernel); }
};
LoadedCall loadCall(const Invocation& invocation, Caching caching, middle::Trace* trace = nullptr);

rt::DeviceChoice chooseDevice(const std::string& name);
/// Where a kernel's arrays have to be.
Device deviceOf(rt::DeviceChoice choice);
/// Such as "cpu" or "cuda:0 (NVIDIA H200)".
std::string describe(rt::DeviceChoice choice);

}  // namespace ndk::cli
