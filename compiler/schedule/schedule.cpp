#include "compiler/schedule/schedule.h"

#include <algorithm>
#include <map>

#include "compiler/schedule/accumulations.h"
#include "compiler/schedule/checks.h"
#include "compiler/schedule/extrema.h"
#include "compiler/schedule/fills.h"
#include "compiler/schedule/long_sums.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/own_updates.h"
#include "compiler/schedule/ranges.h"
#include "compiler/schedule/reshape.h"
#include "compiler/schedule/shadows.h"
#include "compiler/schedule/specialise.h"
#include "compiler/schedule/targets.h"
#include "compiler/schedule/unroll.h"
#include "compiler/support/text.h"

namespace ndk::schedule {
namespace {

using namespace ir;

void promoteLoops(Workspace& work, Nest& nest) {
  while (nest.blockShape.empty() && promoteLoop(work, nest)) {
  }
}

/// What the kernel's own nest goes through before its accumulations are resolved. Updates are held
/// twice, since unrolling a loop can fix an index that it changed.
constexpr void (*kOpeningPasses[])(Workspace&, Nest&) = {
    widenIndices,     guardAccesses,  respellExtrema,       holdOwnUpdates,
    unrollShortLoops, holdOwnUpdates, widenLongLocalArrays, promoteLoops};

/// Counts on from each to the next, since a generated kernel may be all on one line.
std::map<std::uint32_t, SourcePosition> positionsOfSites(const Kernel& kernel,
                                                         const SourceFile& file) {
  std::map<std::uint32_t, SourcePosition> positions;
  for (const Site& site : kernel.sites) positions.try_emplace(site.range.begin);
  std::pair<std::uint32_t, SourcePosition> last{0, {1, 1}};
  for (auto& [offset, position] : positions) {
    const std::string_view between = file.textOf({last.first, offset});
    const bool isSameLine = between.find('\n') == std::string_view::npos;
    position = isSameLine ? last.second : file.positionOf(offset);
    if (isSameLine) position.column += static_cast<int>(countCharacters(between));
    last = {offset, position};
  }
  return positions;
}

std::vector<rt::Site> sitesOf(const Kernel& kernel, const SourceFile& file) {
  const std::map<std::uint32_t, SourcePosition> positions = positionsOfSites(kernel, file);
  std::vector<rt::Site> sites;
  for (const Site& site : kernel.sites) {
    const SourcePosition position = positions.at(site.range.begin);
    sites.push_back(
        {.kind = rt::Site::Kind::Assertion, .line = position.line, .column = position.column});
  }
  // Only a site that can fail needs its text.
  forEachStmt(kernel.body, [&](const Stmt& stmt) {
    if (!stmt.isAccess() && stmt.kind != StmtKind::Assert) return;
    rt::Site& site = sites[static_cast<std::size_t>(stmt.site)];
    site.sourceLine = printable(file.line(site.line).substr(0, 1024));
    site.subject = stmt.isAccess() ? kernel[stmt.array].name : printable(kernel[stmt.site].message);
    site.rank = static_cast<int>(stmt.indices.size());
    if (stmt.isAccess()) site.kind = rt::Site::Kind::Access;
  });
  return sites;
}

class Scheduler {
 public:
  explicit Scheduler(const Request& request) : work_(request) {}

  Schedule run() {
    const Request& request = work_.request;
    rt::Variant& variant = schedule_.variant;
    variant.target = request.target;
    for (const Expr guard : request.guards) work_.assume.impose(guard);
    describeChecks();
    if (request.target != rt::Target::Interp) addSteps();
    for (const Expr guard : work_.assume.guards()) variant.guards.push_back(sizes_.add(guard));
    for (const auto& [id, bytes] : work_.temporaries)
      variant.temporaries.push_back(sizes_.add(bytes));
    schedule_.remarks = std::move(work_.remarks);
    schedule_.wishes = work_.assume.wishes();
    return std::move(schedule_);
  }

 private:
  void describeChecks() {
    const Request& request = work_.request;
    rt::Variant& variant = schedule_.variant;
    variant.sites = sitesOf(request.kernel, request.file);
    for (const safety::LaunchCheck& check : request.facts.launchChecks) {
      rt::LaunchCheck& described = variant.checks.emplace_back();
      described.site = static_cast<int>(check.site);
      described.holds = sizes_.add(check.holds);
      for (const Expr index : check.index) described.index.push_back(sizes_.add(index));
      for (const Expr extent : work_[check.array].shape)
        described.shape.push_back(sizes_.add(extent));
    }
    if (request.target == rt::Target::Interp) return;
    for (std::size_t id = 0; id < request.facts.overwritten.size(); ++id) {
      if (work_.arrays[id].space != Space::Parameter) break;
      const Expr overwritten = request.facts.overwritten[id];
      variant.overwritten.push_back(overwritten ? sizes_.add(overwritten) : rt::kNoSize);
    }
  }

  /// Nests that are ready to be lowered, which together do the work of `nest`.
  void split(Nest nest, std::vector<Nest>& out) {
    unrollShortLoops(work_, nest);
    promoteLoops(work_, nest);
    if (nest.blockShape.empty()) orderAxes(work_, nest);
    const auto splitter = work_.isGpu() ? splitForGpu : splitForCpu;
    appendNests(out, splitter(work_, std::move(nest)));
  }

  void lower(std::vector<Nest> nests, std::vector<rt::Step>& steps) {
    for (Nest& nest : nests) {
      const auto lowering = work_.isGpu() ? lowerForGpu : lowerForCpu;
      steps.push_back(finish(work_, lowering(work_, std::move(nest)), sizes_, schedule_));
    }
  }

  void launch(std::vector<Nest> nests, std::vector<rt::Step>& steps) {
    std::vector<Nest> ready;
    for (Nest& nest : nests) split(std::move(nest), ready);
    lower(std::move(ready), steps);
  }

  void addSteps() {
    Program program = specialise(work_);
    for (const auto pass : kOpeningPasses) pass(work_, program.nest);
    std::vector<Nest> borders = fillBorders(work_, program);
    std::vector<Nest> resolved = resolveAccumulations(work_, std::move(program.nest));
    Shadows shadows = shadowOutputs(work_, program, resolved);
    std::vector<Nest> nests;
    for (Nest& nest : resolved) split(std::move(nest), nests);

    std::vector<rt::Step>& steps = schedule_.variant.steps;
    launch(std::move(borders), steps);
    launch(fillsFor(work_, program, nests), steps);
    launch(std::move(shadows.before), steps);
    std::vector<rt::Step>* innermost = &steps;
    for (const Dimension& axis : work_.steps) {
      innermost->push_back({.kind = rt::StepKind::Repeat, .count = sizes_.add(axis.extent)});
      innermost = &innermost->back().body;
    }
    lower(std::move(nests), *innermost);
    launch(std::move(shadows.after), steps);
  }

  Workspace work_;
  Schedule schedule_;
  SizeBuilder sizes_{schedule_.variant.sizes};
};

}  // namespace

Schedule schedule(const Request& request) { return Scheduler(request).run(); }

}  // namespace ndk::schedule
