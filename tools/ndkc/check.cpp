#include "compiler/driver/large_stack.h"
#include "tools/ndkc/commands.h"
#include "tools/ndkc/console.h"
#include "tools/ndkc/loading.h"

namespace ndk::cli {
namespace {

template <class Work>
bool succeeds(const Work& work) {
  try {
    driver::runOnLargeStack(work);
    return true;
  } catch (const std::runtime_error& error) {
    printError(error);
    return false;
  }
}

}  // namespace

bool check(const Invocation& invocation) {
  bool passed = true;
  for (const std::string& path : invocation.files) {
    passed &= succeeds([&] {
      const driver::Module module = loadModule(path, Caching::Off);
      if (module.kernelCount() == 0 && invocation.kernel.empty()) return;
      for (const std::size_t kernel : kernelsNamed(module, invocation.kernel)) {
        if (!succeeds([&] { module.compilation().findPlausibleInstance(kernel); })) passed = false;
        printWarnings(module);
      }
    });
  }
  return passed;
}

}  // namespace ndk::cli
