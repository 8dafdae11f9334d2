#include "tools/ndkc/loading.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>

#include <functional>
#include <numeric>
#include "compiler/driver/atomic_file.h"
#include "ndk/error.h"
#include "runtime/device/devices.h"
#include "tools/ndkc/console.h"

namespace ndk::cli {
namespace {

std::string readSource(const std::string& path) {
  // The compiler refuses far less than this, but a stream may have no end.
  constexpr std::size_t kMostRead = 64 << 20;
  const driver::FileHandle opened(path == "-" ? nullptr : std::fopen(path.c_str(), "rb"));
  std::FILE* stream = path == "-" ? stdin : opened.get();
  std::string text;
  while (stream != nullptr && !std::ferror(stream)) {
    if (std::feof(stream)) return text;
    if (text.size() >= kMostRead) {
      throw std::runtime_error(fmt::format("{} is past the limit of 4 MiB for a source", path));
    }
    char chunk[1 << 14];
    text.append(chunk, std::fread(chunk, 1, sizeof chunk, stream));
  }
  throw std::runtime_error(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
}

std::string kernelNames(const driver::Module& module) {
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < module.kernelCount(); ++i) names.push_back(module.signature(i).name);
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

driver::Module loadModule(const std::string& path, Caching caching, middle::Trace* trace) {
  driver::Module module(
      path == "-" ? "<stdin>" : path, readSource(path),
      {.colour = wantsColour(), .useDiskCache = caching == Caching::On, .trace = trace});
  printWarnings(module);
  return module;
}

void printWarnings(const driver::Module& module) {
  for (const std::string& warning : module.takeWarnings()) printNote(warning);
}

std::vector<std::size_t> kernelsNamed(const driver::Module& module, const std::string& name) {
  const std::string& file = module.compilation().source().name();
  if (module.kernelCount() == 0) throw ArgumentError(fmt::format("{} has no kernel", file));
  std::vector<std::size_t> kernels;
  for (std::size_t i = 0; i < module.kernelCount(); ++i) {
    if (name.empty() || module.signature(i).name == name) kernels.push_back(i);
  }
  if (kernels.empty()) {
    throw ArgumentError(
        fmt::format("{} has no kernel `{}`; it has {}", file, name, kernelNames(module)));
  }
  return kernels;
}

std::size_t gradientOf(const driver::Module& module, std::size_t kernel) {
  const rt::Signature& signature = module.signature(kernel);
  const auto mayBeFloat = [&](int k) {
    const rt::Parameter& parameter = signature.parameters[k];
    return parameter.generic >= 0 || isFloat(parameter.type) || isComplex(parameter.type);
  };
  derivative::Request request{.outputs = signature.results};
  request.inputs.resize(derivative::inputCountOf(signature));
  std::iota(request.inputs.begin(), request.inputs.end(), 0);
  std::erase_if(request.inputs, std::not_fn(mayBeFloat));
  std::erase_if(request.outputs, std::not_fn(mayBeFloat));
  const std::size_t gradient = module.compilation().derive(kernel, request);
  for (std::size_t other = 0; other < module.kernelCount(); ++other) {
    if (module.signature(other).name == module.signature(gradient).name)
      throw ArgumentError(
          fmt::format("--vjp: the file already has a kernel `{}`", module.signature(other).name));
  }
  return gradient;
}

LoadedCall loadCall(const Invocation& invocation, Caching caching, middle::Trace* trace) {
  const std::vector<Assignment> assignments = parseAssignments(invocation.assignments);
  std::optional<Shape> shape;
  if (invocation.shape) shape = parseShape(*invocation.shape);

  const driver::Module module = loadModule(invocation.file, caching, trace);
  const std::vector<std::size_t> kernels = kernelsNamed(module, invocation.kernel);
  if (kernels.size() > 1) {
    throw ArgumentError(fmt::format("{} has several kernels; pick one with -k: {}",
                                    module.compilation().source().name(), kernelNames(module)));
  }
  const std::size_t kernel = invocation.vjp ? gradientOf(module, kernels[0]) : kernels[0];
  return {module, kernel,
          Arguments(module.signature(kernel), assignments, shape, invocation.casts)};
}

rt::DeviceChoice chooseDevice(const std::string& name) {
  try {
    return rt::parseDevice(name);
  } catch (const ArgumentError& error) {
    throw UsageError(error.what());
  }
}

Device deviceOf(rt::DeviceChoice choice) {
  if (choice.target != rt::Target::Cuda) return Device::cpu();
  return choice.gpu < 0 ? rt::currentGpu() : Device::cuda(choice.gpu);
}

std::string describe(rt::DeviceChoice choice) {
  if (choice.target != rt::Target::Cuda) return std::string(nameOf(choice.target));
  const Device gpu = deviceOf(choice);
  return fmt::format("{} ({})", gpu.name(), rt::infoOf(gpu).name);
}

}  // namespace ndk::cli
