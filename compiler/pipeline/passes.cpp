#include "compiler/pipeline/passes.h"

#include <algorithm>
#include <tuple>

#include "compiler/analysis/safety/analyse.h"
#include "compiler/ir/simplify.h"
#include "compiler/lower/common/block_long_sums.h"
#include "compiler/lower/common/dither_atomics.h"
#include "compiler/lower/common/expand_functions.h"
#include "compiler/lower/common/launch.h"
#include "compiler/lower/common/make_atomics.h"
#include "compiler/lower/common/outline.h"
#include "compiler/lower/common/record_failures.h"
#include "compiler/lower/cpu/absorb_thin_axes.h"
#include "compiler/lower/cpu/check_vectors.h"
#include "compiler/lower/cpu/join_stores.h"
#include "compiler/lower/cpu/launch.h"
#include "compiler/lower/cpu/make_tasks.h"
#include "compiler/lower/cpu/mark_non_temporal.h"
#include "compiler/lower/cpu/narrow_values.h"
#include "compiler/lower/cpu/plan_launch.h"
#include "compiler/lower/cpu/prefetch.h"
#include "compiler/lower/cpu/reuse_calls.h"
#include "compiler/lower/cpu/sum_both_ways.h"
#include "compiler/lower/cpu/vectorise_loops.h"
#include "compiler/lower/gpu/align_rows.h"
#include "compiler/lower/gpu/balance_rows.h"
#include "compiler/lower/gpu/cache_reads.h"
#include "compiler/lower/gpu/canonicalise_searches.h"
#include "compiler/lower/gpu/choose_unrolling.h"
#include "compiler/lower/gpu/distribute_loops.h"
#include "compiler/lower/gpu/fold_rows.h"
#include "compiler/lower/gpu/launch.h"
#include "compiler/lower/gpu/lower_collectives.h"
#include "compiler/lower/gpu/make_grid.h"
#include "compiler/lower/gpu/map_threads.h"
#include "compiler/lower/gpu/place_barriers.h"
#include "compiler/lower/gpu/plan_launch.h"
#include "compiler/lower/gpu/privatise_bins.h"
#include "compiler/lower/gpu/reshape_thin_axes.h"
#include "compiler/lower/gpu/share_nests.h"
#include "compiler/lower/gpu/split_low_bits.h"
#include "compiler/lower/gpu/split_tail.h"
#include "compiler/lower/gpu/stage_rows.h"
#include "compiler/lower/gpu/strip_mine.h"
#include "compiler/lower/gpu/strip_mine_filters.h"
#include "compiler/lower/gpu/sum_both_ways.h"
#include "compiler/lower/gpu/sum_in_warps.h"
#include "compiler/lower/gpu/uncover_loops.h"
#include "compiler/lower/gpu/unroll_and_jam.h"
#include "compiler/lower/gpu/unroll_arithmetic.h"
#include "compiler/lower/gpu/vectorise_accesses.h"
#include "compiler/partition/block_solves.h"
#include "compiler/partition/capture_fallback.h"
#include "compiler/partition/contract_locals.h"
#include "compiler/partition/find_time_loops.h"
#include "compiler/partition/forward_results.h"
#include "compiler/partition/fuse_nests.h"
#include "compiler/partition/inline_producers.h"
#include "compiler/partition/keep_on_host.h"
#include "compiler/partition/lower_parts.h"
#include "compiler/partition/make_buffers.h"
#include "compiler/partition/make_parts.h"
#include "compiler/partition/pair_sums.h"
#include "compiler/partition/skew_loops.h"
#include "compiler/partition/swap_buffers.h"
#include "compiler/partition/widen_totals.h"
#include "compiler/pipeline/combinators.h"
#include "compiler/pipeline/describe_checks.h"
#include "compiler/pipeline/units.h"
#include "compiler/plan/cpu/choose_split.h"
#include "compiler/plan/cpu/scans.h"
#include "compiler/plan/cpu/thresholds.h"
#include "compiler/plan/gpu/choose_split.h"
#include "compiler/plan/gpu/scans.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/product/tile_products.h"
#include "compiler/resident/keep_on_device.h"
#include "compiler/stencil/make_tiles.h"
#include "compiler/transform/avoid_fetches.h"
#include "compiler/transform/canonicalise_extrema.h"
#include "compiler/transform/canonicalise_flags.h"
#include "compiler/transform/carry_elements.h"
#include "compiler/transform/check_last_item.h"
#include "compiler/transform/count_while_loops.h"
#include "compiler/transform/drop_size_checks.h"
#include "compiler/transform/exit_on_failure.h"
#include "compiler/transform/expand_updates.h"
#include "compiler/transform/fill_borders.h"
#include "compiler/transform/find_scans.h"
#include "compiler/transform/fix_small_sizes.h"
#include "compiler/transform/flatten_axes.h"
#include "compiler/transform/hide_overflows.h"
#include "compiler/transform/hoist_counter.h"
#include "compiler/transform/hoist_inner_bounds.h"
#include "compiler/transform/hoist_range_checks.h"
#include "compiler/transform/hoist_shared_loops.h"
#include "compiler/transform/if_convert.h"
#include "compiler/transform/insert_checks.h"
#include "compiler/transform/lower_accumulations.h"
#include "compiler/transform/make_program.h"
#include "compiler/transform/materialise_fills.h"
#include "compiler/transform/merge_runs.h"
#include "compiler/transform/normalise_loops.h"
#include "compiler/transform/order_axes.h"
#include "compiler/transform/order_user_updates.h"
#include "compiler/transform/parallelise_loops.h"
#include "compiler/transform/place_locals.h"
#include "compiler/transform/privatise_nests.h"
#include "compiler/transform/promote_updates.h"
#include "compiler/transform/shadow_outputs.h"
#include "compiler/transform/shorten_failing_loops.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/specialise.h"
#include "compiler/transform/split_reductions.h"
#include "compiler/transform/split_scans.h"
#include "compiler/transform/swap_locals.h"
#include "compiler/transform/unroll.h"
#include "compiler/transform/unroll_steps.h"
#include "compiler/transform/widen_indices.h"
#include "compiler/transform/widen_local_sums.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {
namespace {

using namespace ir;

void normaliseKernel(Checking&, Kernel& kernel) {
  forEachStmt(kernel.body, [](Stmt& stmt) {
    if (stmt.kind == StmtKind::Allocate) stmt.operands.clear();
  });
  normalise(kernel);
  for (Attributes& callee : kernel.callees) callee.holdsEverywhere = callee.strict;
  forEachStmt(kernel.body, [&](const Stmt& stmt) {
    if (stmt.site != SiteId::None && kernel[stmt.site].callee >= 0)
      kernel.callees[kernel[stmt.site].callee].holdsEverywhere = false;
  });
}

void analyseKernel(Checking& checking, Kernel& kernel) {
  checking.facts = safety::analyse(kernel, checking.file, checking.diagnostics);
}

std::vector<Stage> splitForTarget(Workspace& work, Stage stage);

template <auto transform>
std::vector<Stage> withScanPlanner(Workspace& work, Stage stage) {
  return transform(work, std::move(stage),
                   work.isGpu() ? ScanPlanner{chooseGpuScanChunks, isScanWorthSharing}
                                : ScanPlanner{chooseCpuScanChunks});
}

// clang-format off

/// Once for each derivative that is taken of an instance.
constexpr Pass<derivative::Task, Kernel> kDerivativePasses[] = {
    {"differentiate",           derivative::differentiate},
};

/// Once for each instance of a kernel.
constexpr Pass<Checking, Kernel> kKernelPasses[] = {
    {"normalise",               normaliseKernel},
    {"analyse",                 analyseKernel},
};

/// For each variant.
constexpr Pass<Workspace, Kernel> kVariantPasses[] = {
    {"hide-overflows",          hideOverflows},
    {"drop-size-checks",        dropSizeChecks},
};

/// For each variant of a kernel that is a program of several nests. The rest then run on each part.
constexpr Pass<Workspace, Partition> kPartitionPasses[] = {
    {"avoid-fetches",           onWorkspace<avoidFetches>},
    {"widen-shared-sums",       widenSharedSums},
    {"forward-results",         forwardResults},
    {"make-axes-loops",         makeAxesLoops},
    {"skew-loops",              skewLoops},
    {"block-solves",            blockSolves},
    {"pair-sums",               pairSums},
    {"widen-totals",            widenTotals},
    {"make-parts",              makeParts},
    {"keep-on-host",            keepOnHost},
    {"find-time-loops",         findTimeLoops},
    {"inline-producers",        inlineProducers},
    {"fuse-nests",              fuseNests},
    {"contract-locals",         contractLocals},
    {"make-buffers",            makeBuffers},
    {"swap-buffers",            swapBuffers},
};

/// For each variant of a kernel that is one nest, or one part of a program.
constexpr Pass<Workspace, Program> kProgramPasses[] = {
    // Specialise the kernel for the call.
    {"avoid-fetches",           onWorkspace<avoidFetches>},
    {"make-program",            makeProgram},
    {"count-while-loops",       eachStage<countWhileLoops>},
    {"simplify",                eachStage<simplifyStage>},
    {"normalise-loops",         eachStage<normaliseLoops>},
    {"specialise",              eachStage<specialise>},
    {"fix-small-sizes",         eachStage<fixSmallSizes>},
    {"widen-indices",           eachStage<widenIndices>},
    {"order-user-updates",      eachStage<orderUserUpdates>},
    // Put every access in range.
    {"hoist-inner-bounds",      eachStage<hoistInnerBounds>},
    {"insert-checks",           eachStage<insertChecks>},
    {"hoist-range-checks",      eachStage<hoistRangeChecks>},
    {"shorten-failing-loops",   eachStage<shortenFailingLoops>},
    {"exit-on-failure",         eachStage<exitOnFailure>},
    // Let threads share the nests of an item, and find a place for each local array.
    {"swap-locals",             eachStage<swapLocals>},
    {"shadow-locals",           eachStage<shadowLocals>},
    {"claim-products",          gpuOnly<expandEach<claimProducts>>},
    {"share-nests",             gpuOnly<expandEach<shareNests>>},
    {"place-barriers",          gpuOnly<everyStage<placeBarriers>>},
    {"place-locals",            everyStage<placeLocals>},
    {"privatise-nests",         eachStage<privatiseNests>},
    // Bring the spellings of one computation to one form. Unrolling can fix the index of an update.
    {"carry-elements",          eachStage<carryElements>},
    {"canonicalise-flags",      eachStage<canonicaliseFlags>},
    {"canonicalise-extrema",    eachStage<canonicaliseExtrema>},
    {"promote-updates",         eachStage<promoteUpdates>},
    {"keep-product-loops",      eachStage<keepProductLoops>},
    {"unroll",                  eachStage<unrollShortLoops>},
    {"promote-updates",         eachStage<promoteUpdates>},
    {"widen-local-sums",        eachStage<widenLongLocalArrays>},
    {"parallelise-loops",       eachStage<paralleliseLoops>},
    // Add stages. The loops that accumulations have become are unrolled or made axes in turn.
    {"fill-borders",            fillBorders},
    {"unroll-steps",            unrollSteps},
    {"hoist-shared-loops",      expandEach<hoistSharedLoops>},
    {"check-last-item",         cpuOnly<expandEach<checkLastItem>>},
    {"sum-both-ways",           gpuOnly<expandEach<sumBothWaysInWarps>>},
    {"sum-both-ways",           cpuOnly<expandEach<sumBothWaysInTasks>>},
    {"sum-in-warps",            gpuOnly<expandEach<sumInWarps>>},
    {"lower-accumulations",     expandEach<lowerAccumulations>},
    {"shadow-outputs",          shadowOutputs},
    {"keep-product-loops",      eachStage<keepProductLoops>},
    {"unroll",                  eachStage<unrollShortLoops>},
    {"parallelise-loops",       eachStage<paralleliseLoops>},
    {"order-axes",              eachStage<orderFreeAxes>},
    {"tile-products",           tileProducts},
    {"balance-rows",            gpuOnly<expandEach<balanceRows>>},
    {"split-tail",              gpuOnly<expandEach<splitOffTail>>},
    {"canonicalise-searches",   gpuOnly<eachStage<canonicaliseSearches>>},
    {"find-scans",              expandEach<withScanPlanner<findScans>>},
    {"split-scans",             expandEach<withScanPlanner<splitScans>>},
    {"fold-rows",               gpuOnly<expandEach<foldRows>>},
    {"split-reductions",        expandEach<splitForTarget>},
    {"stage-rows",              gpuOnly<eachStage<stageRows>>},
    {"materialise-fills",       materialiseFills},
};

/// In place of those, for a part that is a time loop.
constexpr Pass<Workspace, Program> kTimeLoopPasses[] = {
    {"make-tiles",              makeTiles},
    {"insert-checks",           everyStage<insertChecks>},
};

/// For each stage on a GPU: straight code, and a last axis that is long and aligned.
constexpr Pass<Workspace, Stage> kGpuPreparation[] = {
    {"expand-updates",          expandOwnUpdates},
    {"simplify",                simplifyStage},
    {"if-convert",              ifConvert},
    {"uncover-loops",           uncoverLoops},
    {"hoist-counter",           hoistCounter},
    {"flatten-axes",            flattenAxes},
    {"merge-runs",              mergeRuns},
    {"reshape-thin-axes",       reshapeThinAxes},
    {"strip-mine-filters",      stripMineFilters},
    {"align-rows",              alignRows},
};

/// In place of those, for a stage whose threads share each item.
constexpr Pass<Workspace, Stage> kCooperativePreparation[] = {
    {"expand-updates",          expandOwnUpdates},
    {"simplify",                simplifyStage},
};

/// From the code of an item to that of a thread.
constexpr Pass<Workspace, GpuLaunch> kGpuLowering[] = {
    {"plan-gpu",                planLaunch},
    {"map-threads",             mapThreads},
    {"cache-reads",             cacheReads},
    {"strip-mine",              stripMine},
    {"distribute-loops",        distributeLoops},
    {"unroll-and-jam",          unrollAndJam},
    {"lower-collectives",       lowerCollectives},
    {"inline-operators",        onLaunch<inlineUserOperators>},
    {"expand-functions",        onLaunch<expandFunctions>},
    {"split-low-bits",          onLaunch<splitLowBits>},
    {"privatise-bins",          privatiseBins},
    {"make-atomics",            onLaunch<makeAtomics>},
    {"simplify",                onLaunch<simplifyStage>},
    {"dither-atomics",          onLaunch<ditherAtomics>},
    {"vectorise-accesses",      onLaunch<vectoriseAccesses>},
    {"unroll-arithmetic",       onLaunch<unrollArithmeticLoops>},
    {"block-long-sums",         onLaunch<sumInBlocks>},
    {"make-grid",               makeGrid},
};

/// For each stage on a CPU.
constexpr Pass<Workspace, Stage> kCpuPreparation[] = {
    {"inline-operators",        inlineUserOperators},
    {"expand-updates",          expandOwnUpdates},
    {"merge-runs",              mergeRuns},
    {"make-atomics",            makeAtomics},
    {"flatten-axes",            flattenAxes},
    {"absorb-thin-axes",        absorbThinAxes},
    {"join-stores",             joinStores},
    {"simplify",                simplifyStage},
};

/// From the code of an item to that of a task.
constexpr Pass<Workspace, CpuLaunch> kCpuLowering[] = {
    {"plan-cpu",                planLaunch},
    {"vectorise-loops",         vectoriseLoops},
    {"reuse-calls",             reuseCalls},
    {"mark-non-temporal",       markNonTemporal},
    {"make-tasks",              makeTasks},
    {"simplify",                onLaunch<simplifyStage>},
    {"dither-atomics",          onLaunch<ditherAtomics>},
    {"expand-functions",        onLaunch<expandFunctions>},
    {"narrow-values",           onLaunch<narrowValues>},
    {"prefetch",                addPrefetches},
    {"block-long-sums",         onLaunch<sumInBlocks>},
};

/// From the code of a thread or a task to a function.
constexpr Pass<Workspace, Launch> kFinishing[] = {
    {"record-failures",         recordFailures},
    {"outline",                 outline},
};

/// Choices that depend on the final code.
constexpr Pass<Workspace, Function> kFunctionPasses[] = {
    {"choose-unrolling",        gpuOnly<chooseUnrolling>},
    {"check-vectors",           cpuOnly<checkVectors>},
};

/// For all the launches of a variant.
constexpr Pass<Workspace, Launches> kLaunchPasses[] = {
    {"keep-on-device",          gpuOnly<keepOnDevice>},
};

// clang-format on

std::vector<Stage> splitForTarget(Workspace& work, Stage stage) {
  if (!work.isGpu()) return splitReductions(work, std::move(stage), chooseCpuSplit, kMostCpuSplits);
  const auto choose = [](Workspace& work, const Stage& stage) {
    return chooseGpuSplit(work, stage, [](Workspace& work, Stage& trial) {
      for (const auto& pass : kGpuPreparation) pass.run(work, trial);
    });
  };
  return splitReductions(work, std::move(stage), choose, kMostGpuSplits);
}

template <class TargetLaunch>
Launch lowerStage(const Runner& runner, Workspace& work, Stage stage, const auto& preparation,
                  const auto& lowering) {
  if (stage.isCooperative) {
    runner.run(kCooperativePreparation, work, stage);
  } else {
    runner.run(preparation, work, stage);
  }
  TargetLaunch launch{{std::move(stage)}};
  runner.run(lowering, work, launch);
  Launch& common = launch;
  runner.run(kFinishing, work, common);
  runner.run(kFunctionPasses, work, *common.function);
  return std::move(common);
}

std::vector<rt::Step> lowerRegion(const Runner& runner, Workspace& work, Region region,
                                  std::vector<Function>& functions, int depth) {
  std::vector<rt::Step> steps;
  for (auto& part : region) {
    if (auto* repeat = std::get_if<Repeat>(&part)) {
      steps.push_back(
          {.kind = rt::StepKind::Repeat, .count = work.sizes.add(repeat->steps.extent)});
      steps.back().variable = depth;
      steps.back().body = lowerRegion(runner, work, std::move(repeat->body), functions, depth + 1);
      for (const auto& [array, other] : repeat->swaps)
        steps.back().body.push_back(
            {.kind = rt::StepKind::Swap, .words = {wordFor(work, array), wordFor(work, other)}});
      continue;
    }
    Stage stage = std::get<Stage>(std::move(part));
    // A part of a program may exist only for its fills.
    if (work.request.hostVariables != nullptr && stage.body.empty()) continue;
    Launch launch =
        work.isGpu()
            ? lowerStage<GpuLaunch>(runner, work, std::move(stage), kGpuPreparation, kGpuLowering)
            : lowerStage<CpuLaunch>(runner, work, std::move(stage), kCpuPreparation, kCpuLowering);
    steps.push_back(std::move(launch.step));
    functions.push_back(std::move(*launch.function));
  }
  return steps;
}

std::vector<Function> lowerNest(const Runner& runner, Workspace& work) {
  Program program;
  if (work.request.isTimeLoop) {
    runner.run(kTimeLoopPasses, work, program);
  } else {
    runner.run(kProgramPasses, work, program);
  }
  std::vector<Function> functions;
  work.variant.steps = lowerRegion(runner, work, std::move(program.body), functions, 0);
  return functions;
}

Lowered finish(Workspace& work, std::vector<Function> functions) {
  describeChecks(work);
  for (const Expr guard : work.assume.guards())
    work.variant.guards.push_back(work.sizes.add(guard));
  for (const auto& [id, bytes] : work.temporaries)
    work.variant.temporaries.push_back(work.sizes.add(bytes));
  return {std::move(work.variant), std::move(functions), std::move(work.remarks),
          work.assume.wishes()};
}

const safety::Facts& factsThatHold(Workspace& work) {
  const safety::Facts& facts = work.request.facts;
  const bool isNarrower = facts.withoutOverflow && work.assume.require(facts.noOverflow);
  return isNarrower ? *facts.withoutOverflow : facts;
}

Lowered lowerProgram(const Runner& runner, Request request, const Assumptions& earlier) {
  VariableRanges ranges;
  request.hostVariables = &ranges;
  Workspace work(request);
  work.assume.adopt(earlier);
  Partition partition{request.kernel};
  runner.run(kPartitionPasses, work, partition);
  const auto lowerPart = [&](Workspace& part) { return lowerNest(runner, part); };
  Launches launches{lowerParts(work, partition, ranges, lowerPart)};
  runner.run(kLaunchPasses, work, launches);
  addCaptureFallback(work, lowerPart, launches.functions);
  return finish(work, std::move(launches.functions));
}

}  // namespace

void differentiate(const Runner& runner, derivative::Task task, Kernel& kernel) {
  runner.run(kDerivativePasses, task, kernel);
}

safety::Facts checkKernel(const Runner& runner, Kernel& kernel, const SourceFile& file,
                          Diagnostics& diagnostics) {
  Checking checking{file, diagnostics};
  runner.run(kKernelPasses, checking, kernel);
  return std::move(checking.facts);
}

Lowered lowerVariant(const Runner& runner, const Request& given) {
  Workspace first(given);
  const safety::Facts& facts = factsThatHold(first);
  if (given.target.kind == rt::Target::Interp) {
    Lowered lowered = finish(first, {});
    lowered.facts = &facts;
    return lowered;
  }
  Kernel kernel = given.kernel;
  runner.run(kVariantPasses, first, kernel);
  Request request = given.with(kernel, facts);
  request.guards = first.assume.guards();
  Workspace work(request);
  if (needsParts(work)) return lowerProgram(runner, request, work.assume);
  Launches launches{lowerNest(runner, work)};
  runner.run(kLaunchPasses, work, launches);
  return finish(work, std::move(launches.functions));
}

std::vector<std::string_view> passNames() {
  std::vector<std::string_view> names;
  const auto add = [&](const auto& passes) {
    for (const auto& pass : passes) {
      if (std::ranges::count(names, pass.name) == 0) names.push_back(pass.name);
    }
  };
  std::apply([&](const auto&... lists) { (add(lists), ...); },
             std::tie(kDerivativePasses, kKernelPasses, kVariantPasses, kPartitionPasses,
                      kProgramPasses, kTimeLoopPasses, kGpuPreparation, kGpuLowering,
                      kCpuPreparation, kCpuLowering, kFinishing, kFunctionPasses, kLaunchPasses));
  return names;
}

}  // namespace ndk::middle
