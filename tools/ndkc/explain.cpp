#include "compiler/driver/likely_call.h"
#include "tools/ndkc/commands.h"
#include "tools/ndkc/console.h"
#include "tools/ndkc/loading.h"

namespace ndk::cli {

void explain(const Invocation& invocation) {
  const bool onCpu = !invocation.targets.empty() && invocation.targets.front() == "cpu";
  const rt::Target target = onCpu ? rt::Target::Cpu : rt::Target::Cuda;

  if (invocation.assignments.empty() && !invocation.shape) {
    const driver::Module module = loadModule(invocation.file, Caching::Off);
    std::string separator;
    for (const std::size_t kernel : kernelsNamed(module, invocation.kernel)) {
      const std::string text = module.explain(kernel, target, nullptr);
      printWarnings(module);
      print(separator + text);
      separator = "\n";
    }
    return;
  }
  LoadedCall loaded = loadCall(invocation, Caching::Off);
  const rt::Binding call = driver::likelyCall(loaded.info(), loaded.arguments.call(), target);
  const std::string text = loaded.module.explain(loaded.kernel, target, &call);
  printWarnings(loaded.module);
  print(text);
}

}  // namespace ndk::cli
