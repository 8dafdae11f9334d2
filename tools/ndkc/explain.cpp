#include "compiler/driver/likely_call.h"
#include "tools/ndkc/commands.h"
#include "tools/ndkc/console.h"
#include "tools/ndkc/loading.h"
#include "tools/ndkc/tracing.h"

namespace ndk::cli {

namespace {

void explainKernels(const Invocation& invocation, middle::Trace& trace) {
  const bool onCpu = !invocation.targets.empty() && invocation.targets.front() == "cpu";
  const rt::Target target = onCpu ? rt::Target::Cpu : rt::Target::Cuda;

  if (invocation.assignments.empty() && !invocation.shape) {
    const driver::Module module = loadModule(invocation.file, Caching::Off, &trace);
    std::string separator;
    for (const std::size_t kernel : kernelsNamed(module, invocation.kernel)) {
      const std::string text =
          module.explain(invocation.vjp ? gradientOf(module, kernel) : kernel, target, nullptr);
      printWarnings(module);
      print(separator + text);
      separator = "\n";
    }
    return;
  }
  LoadedCall loaded = loadCall(invocation, Caching::Off, &trace);
  const rt::Binding call = driver::likelyCall(loaded.info(), loaded.arguments.call(), target);
  const std::string text = loaded.module.explain(loaded.kernel, target, &call);
  printWarnings(loaded.module);
  print(text);
}

}  // namespace

void explain(const Invocation& invocation) {
  middle::Trace trace = traceFor(invocation);
  explainKernels(invocation, trace);
  finishTrace(invocation, trace);
}

}  // namespace ndk::cli
