#include "compiler/analysis/safety/races.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/safety/axes.h"
#include "compiler/analysis/safety/nests.h"
#include "compiler/ir/simplify.h"

namespace ndk::safety {
namespace {

std::pair<std::ptrdiff_t, std::ptrdiff_t> countRaces(ir::Kernel kernel, const SourceFile& file) {
  normalise(kernel);
  Models models(kernel);
  Facts facts;
  facts.sites.resize(kernel.sites.size());
  Diagnostics found;
  assignAxes(models.strict, models.lenient, file, facts, found);
  assignNests(kernel, models.accesses, file, facts, found);
  return {std::ranges::count(found.all(), Severity::Error, &Diagnostic::severity),
          std::ranges::count_if(facts.sites, &SiteFacts::mayRace)};
}

}  // namespace

bool hasFewerRaces(const ir::Kernel& a, const ir::Kernel& b, const SourceFile& file) {
  return countRaces(a, file) < countRaces(b, file);
}

}  // namespace ndk::safety
