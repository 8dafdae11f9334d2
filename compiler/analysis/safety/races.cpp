#include "compiler/analysis/safety/races.h"

#include <algorithm>

#include "compiler/analysis/safety/nests.h"
#include "compiler/ir/simplify.h"

namespace ndk::safety {

Races findRaces(ir::Kernel kernel, const SourceFile& file) {
  normalise(kernel);
  Models models(kernel);
  Diagnostics found;
  const Facts facts = assignAllAxes(models, file, found);
  Races races{.errors = std::ranges::count(found.all(), Severity::Error, &Diagnostic::severity)};
  for (std::size_t site = 0; site < facts.sites.size(); ++site) {
    if (!facts.sites[site].mayRace) continue;
    ++races.writes;
    races.targets.insert(kernel.sites[site].range.begin);
  }
  return races;
}

}  // namespace ndk::safety
