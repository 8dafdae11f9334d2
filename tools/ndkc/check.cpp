#include "compiler/driver/large_stack.h"
#include "tools/ndkc/commands.h"
#include "tools/ndkc/console.h"
#include "tools/ndkc/loading.h"

namespace ndk::cli {
namespace {

/// False if some kernel has an error, which has been printed.
bool checkKernels(const driver::Module& module, const std::string& name) {
  bool passed = true;
  if (module.kernelCount() == 0 && name.empty()) return passed;
  for (const std::size_t kernel : kernelsNamed(module, name)) {
    try {
      module.compilation().findPlausibleInstance(kernel);
    } catch (const driver::LimitError&) {
      throw;
    } catch (const std::runtime_error& error) {
      printError(error);
      passed = false;
    }
    printWarnings(module);
  }
  return passed;
}

}  // namespace

bool check(const Invocation& invocation) {
  bool passed = true;
  for (const std::string& path : invocation.files) {
    try {
      driver::runOnLargeStack(
          [&] { passed &= checkKernels(loadModule(path, Caching::Off), invocation.kernel); });
    } catch (const std::runtime_error& error) {
      printError(error);
      passed = false;
    }
  }
  return passed;
}

}  // namespace ndk::cli
