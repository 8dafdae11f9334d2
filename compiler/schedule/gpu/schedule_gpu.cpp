#include <fmt/format.h>

#include <algorithm>

#include "compiler/ir/printer.h"
#include "compiler/schedule/accumulations.h"
#include "compiler/schedule/dither.h"
#include "compiler/schedule/gpu/bins.h"
#include "compiler/schedule/gpu/coalesce.h"
#include "compiler/schedule/gpu/counter.h"
#include "compiler/schedule/gpu/fold_rows.h"
#include "compiler/schedule/gpu/prepare.h"
#include "compiler/schedule/gpu/searches.h"
#include "compiler/schedule/gpu/staging.h"
#include "compiler/schedule/gpu/strip_loops.h"
#include "compiler/schedule/gpu/team.h"
#include "compiler/schedule/gpu/tile.h"
#include "compiler/schedule/long_sums.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/targets.h"

namespace ndk::schedule {
namespace {

using namespace ir;

/// Each cut leaves a far shorter loop, or goes on to the kernel's next one.
constexpr int kMaxCuts = 6;

void describeGrid(Workspace& work, const Launch& launch) {
  std::vector<std::string> dims;
  for (const Expr dim : launch.grid) {
    if (!dim) continue;
    const auto value = work.assume.valueInCall(dim);
    dims.push_back(value ? std::to_string(*value) : print(work.request.kernel, dim));
  }
  work.remark(SiteId::None, fmt::format("the grid has {} blocks", fmt::join(dims, " x ")));
}

/// The threads of a counter's scan have no loop for the end of an axis, so the items that fill no
/// whole block get a launch of their own, and `nest` keeps the rest.
std::optional<Nest> splitOffTail(Workspace& work, Nest& nest) {
  constexpr int kWidest = kCounterItems * kBlockThreads;
  if (nest.axes.size() != 1 || !nest.blockShape.empty() || !work.assume.isInformed()) return {};
  if (!contains(nest.body, StmtKind::Atomic) || work.isMultiple(nest.axes[0].extent, kWidest))
    return {};
  const auto [index, extent] = nest.axes[0];
  const Expr whole = extent / kWidest * kWidest;
  nest.axes[0].extent = whole;
  return Nest{{{index, extent - whole}},
              freshCopy(work.context, nest.body, {{index, whole + index}}),
              "the last few items",
              nest.when};
}

/// Differs for nearly all threads, in its low 32 bits.
Expr threadInGrid(Workspace& work, const ThreadMap& map) {
  constexpr int kOddStride = 1'000'003;
  Expr block = work.integer(0);
  for (int dim = 3; dim-- > 0;)
    block = block * kOddStride + convert(work.context.blockIndex(dim), Type::Int64);
  return block * kLargestBlock + map.thread();
}

int threadsSharing(const Team& team, const Stmt& loop) {
  const auto isShared = [&](const TeamLoop& shared) {
    return shared.root == loop.results[0] || shared.counter == loop.results[0];
  };
  return loop.kind == StmtKind::For && std::ranges::any_of(team.loops, isShared) ? team.lanes : 1;
}

}  // namespace

std::vector<Nest> splitForGpu(Workspace& work, Nest nest) {
  std::vector<Nest> nests;
  if (std::optional<Nest> tail = splitOffTail(work, nest)) nests.push_back(std::move(*tail));
  respellSearches(work, nest);
  if (std::optional<Nest> folded = foldRows(work, nest))
    appendNests(nests, splitForGpu(work, std::move(*folded)));
  for (int cuts = 0; cuts < kMaxCuts && contains(nest.body, StmtKind::For); ++cuts) {
    // The cut is made in the nest as it is, which keeps its updates whole; the plan is only a
    // trial.
    const std::size_t remarks = work.remarks.size();
    Nest trial = nest;
    prepareForGpu(work, trial);
    std::optional<Cut> cut = chooseCut(work, trial, planForGpu(work, trial));
    work.remarks.resize(remarks);
    if (!cut) break;
    const Expr root = trial.body[cut->statement].results[0];
    const auto same = std::ranges::find_if(nest.body, [&](const Stmt& stmt) {
      return stmt.kind == StmtKind::For && stmt.results[0] == root;
    });
    cut->statement = static_cast<std::size_t>(same - nest.body.begin());
    if (same == nest.body.end() || !canCut(work, nest, cut->statement)) break;
    if (cut->counter != root && soleInnerLoop(work, *same) == nullptr) break;
    auto [start, rest] = cutLoop(work, nest, *cut);
    if (start) appendNests(nests, splitForGpu(work, std::move(*start)));
    nests.push_back(std::move(nest));
    if (!rest) return nests;
    nest = std::move(*rest);
  }
  nests.push_back(std::move(nest));
  return nests;
}

Launch lowerForGpu(Workspace& work, Nest nest) {
  prepareForGpu(work, nest);
  const GpuPlan plan = planForGpu(work, nest);
  describe(work, nest, plan);
  ThreadMap map(work, nest, plan);
  const bool sumsInBlocks =
      hasLongSums(work, nest, [&](const Stmt& loop) { return threadsSharing(plan.team, loop); });

  const Nest item = plan.bins.empty() ? Nest{} : nest;
  ThreadCode staged = plan.staging ? stageLoads(work, nest, plan, map) : ThreadCode{};
  stripLoops(work, plan.strips, nest.body);
  if (plan.team.lanes > 1) shareLoops(work, plan.team, map, nest.body);
  Block body = tileItems(work, nest, plan, map);
  insertThreadCode(body, std::move(staged));
  if (plan.team.lanes > 1) combineSums(work, plan, map, body);
  if (plan.scansCounter) scanCounter(work, plan, map, body);
  std::set<ArrayId> longSums = work.longAtomicSums;
  privatiseBins(work, item, plan, map, body, longSums);
  makeAccumulationsAtomic(work, body);
  tidy(work, body);
  ditherAtomics(work, longSums, threadInGrid(work, map), body);
  if (work.assume.isInformed()) {
    coalesce(work, body);
    unrollArithmeticLoops(body);
  }
  if (sumsInBlocks) sumInBlocks(work, body);

  Launch launch = map.launch(std::move(body));
  launch.when = nest.when;
  if (nest.purpose.empty()) describeGrid(work, launch);
  return launch;
}

}  // namespace ndk::schedule
