#include "tools/ndkc/tracing.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/pipeline/passes.h"
#include "tools/ndkc/arguments.h"
#include "tools/ndkc/console.h"

namespace ndk::cli {

middle::Trace traceFor(const Invocation& invocation) {
  const std::string name = invocation.printAfter.value_or("");
  const std::vector<std::string_view> names = middle::passNames();
  if (invocation.printAfter && name != "all" && std::ranges::count(names, name) == 0) {
    throw UsageError(fmt::format("--print-after {}: no pass has that name; give all, or one of {}",
                                 name, fmt::join(names, ", ")));
  }
  return {name, printNote};
}

void finishTrace(const Invocation& invocation, const middle::Trace& trace) {
  const bool hasPrinted = std::ranges::any_of(trace.seconds, [&](const auto& pass) {
    return pass.first == trace.printAfter || trace.printAfter == "all";
  });
  if (invocation.printAfter && !hasPrinted)
    printNote(fmt::format("note: the pass {} did not run", trace.printAfter));
  if (!invocation.timesPasses) return;
  double total = 0;
  for (const auto& [name, seconds] : trace.seconds) {
    printNote(fmt::format("{:10.3f} ms  {}", 1e3 * seconds, name));
    total += seconds;
  }
  printNote(fmt::format("{:10.3f} ms  in all", 1e3 * total));
}

}  // namespace ndk::cli
