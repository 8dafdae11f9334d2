#include "ndk/compile.h"

#include <fmt/format.h>

#include "compiler/driver/module.h"

namespace ndk {

Kernel compile(std::string_view source, std::string_view name) {
  const driver::Module module("kernel", std::string(source));
  std::vector<std::string> names;
  for (std::size_t i = 0; i < module.kernelCount(); ++i) {
    names.push_back(module.signature(i).name);
    if (name.empty() ? module.kernelCount() == 1 : name == names.back()) {
      return {module.kernel(i), fmt::format("{}", fmt::join(module.takeWarnings(), ""))};
    }
  }
  if (names.empty()) throw ArgumentError("the source has no kernel");
  const std::string problem =
      name.empty() ? "name one of the kernels" : fmt::format("no kernel is named `{}`", name);
  throw ArgumentError(fmt::format("{}; the source has {}", problem, fmt::join(names, ", ")));
}

}  // namespace ndk
