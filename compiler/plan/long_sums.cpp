#include "compiler/plan/long_sums.h"

#include <algorithm>
#include <optional>

#include "compiler/analysis/long_sums.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/bins.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Each addition errs by up to 2^-24 of the sum so far, so this many equal terms lose under 1e-3.
constexpr int kMostShortTerms = 1 << 15;

/// With more elements than this for each update, copying an output would take most of a call.
constexpr int kMostElementsPerUpdate = 16;
/// Copying an output of up to this many elements costs little more than the launches.
constexpr int kSmallOutputElements = 1 << 20;

/// The terms of a block lose about 1e-4 of their sum at worst.
constexpr int kBlockTerms = 4096;
/// A loop that runs in vectors spreads its terms over at least this many lanes.
constexpr int kFewestSumLanes = 4;
/// With fewer iterations in a block, a vector loop would never fill its vectors.
constexpr int kFewestBlockIterations = 64;
/// A loop with a constant number of iterations up to this is too short for blocks of its own, and
/// counts as so many statements of the loop around it.
constexpr std::int64_t kMostWrittenOutTrips = 256;
/// GPU code for unknown strides needs so many registers that further unrolling would spill.
constexpr int kGeneralBlockUnroll = 2;

/// The condition that the call updates so little of a large output that a shadow is not worth it.
Expr isSparselyUpdated(Workspace& work, const std::vector<Stage*>& stages, ArrayId array) {
  Expr updates = work.integer(0);
  for (const Stage* stage : stages)
    updates =
        updates + work.itemCount(stage->axes) * typicalWork(work, stage->axes, stage->body, 1);
  updates = updates * work.itemCount(work.steps);
  return lt(max(updates * kMostElementsPerUpdate, kSmallOutputElements), work.elementCount(array));
}

/// True if atomics had better correct their own rounding than work on a shadow: in bins that
/// shared memory can hold, and in an output whose copy would crowd the cache.
bool prefersDither(Workspace& work, const std::vector<Stage*>& stages, ArrayId array) {
  const auto isAtomic = [&](const Stmt& stmt) { return stmt.array == array && stmt.contends; };
  const auto stage =
      std::ranges::find_if(stages, [&](const Stage* s) { return anyStmt(s->body, isAtomic); });
  if (work[array].type != Type::Float32 || work.attributes.strict || stage == stages.end())
    return false;
  if (work.isGpu() && (*stage)->axes.empty() &&
      std::ranges::count(smallBins(work, **stage), array) != 0)
    return true;
  const bool servesAnySize = work.request.aheadOfTime || work.request.call == nullptr;
  const int most = work.tuned("small_output", kSmallOutputElements);
  return servesAnySize || !work.assume.requireOrWish(le(work.elementCount(array), most));
}

std::optional<std::int64_t> writtenOutTrips(const Stmt& loop) {
  if (loop.kind != StmtKind::For || !loop.operands[0].integer() || !loop.operands[1].integer())
    return std::nullopt;
  const Wide span = Wide{*loop.operands[1].integer()} - *loop.operands[0].integer();
  if (span > kMostWrittenOutTrips) return std::nullopt;
  return static_cast<std::int64_t>(std::max<Wide>(span, 1));
}

/// The most terms that one run of `block` adds to `variable`, capped so that products cannot wrap.
std::int64_t termsIn(const Block& block, Expr variable) {
  std::int64_t terms = 0;
  for (const Stmt& stmt : block) {
    const std::int64_t inner = termsIn(stmt.body, variable) + termsIn(stmt.otherwise, variable);
    terms += stmt.target == variable ? 1 : inner * writtenOutTrips(stmt).value_or(1);
  }
  return std::min<std::int64_t>(terms, kBlockTerms * kBlockTerms);
}

}  // namespace

int mostShortTerms(const Workspace& work) { return work.tuned("short_sum", kMostShortTerms); }

Expr isShortSum(Workspace& work, Expr terms) {
  if (!terms) return work.context.boolean(false);
  return le(work.algebra.canonical(terms), mostShortTerms(work));
}

bool mayHaveShadow(const Workspace& work, const std::vector<Stage*>& stages, ArrayId array) {
  const auto comparesBits = [&](const Stmt& stmt) {
    return stmt.array == array && stmt.combine == Combine::CompareExchange;
  };
  const auto compares = [&](const Stage* stage) { return anyStmt(stage->body, comparesBits); };
  const Type type = work[array].type;
  return (isHalf(type) || partOf(type) == Type::Float32) && std::ranges::none_of(stages, compares);
}

bool isLongArraySum(Workspace& work, TermCounts& counts, const Stmt& loop, const LocalSum& sum) {
  if (!drifts(sum) || sum.update->target) return false;
  const Expr terms = counts.sumOver(loop.body, StmtKind::Store, sum.update->array,
                                    [&](const Stmt& store) { return counts.within(store, &loop); });
  return !work.assume.requireOrWish(isShortSum(work, terms));
}

Type typeOfCopy(Workspace& work, const Stage& stage, ArrayId array, Combine combine, Expr share) {
  const Type type = computeTypeOf(work[array].type);
  if (combine != Combine::Add || partOf(type) != Type::Float32) return type;
  TermCounts counts(work, stage);
  const Expr terms = counts.sumOver(stage.body, StmtKind::Accumulate, array, [&](const Stmt& stmt) {
    const Expr items = counts.across(stmt, stage.axes);
    return boundOfProduct(counts.within(stmt), items ? min(items, share) : share);
  });
  return work.assume.requireOrWish(isShortSum(work, terms)) ? type : doublePrecisionOf(type);
}

OutputPrecision choosePrecision(Workspace& work, const std::vector<Stage*>& stages, ArrayId array) {
  const Type type = work[array].type;
  if (!work[array].isOutput || !mayHaveShadow(work, stages, array)) return {type};
  const Expr terms = mostRoundings(work, stages, array, /*countsAtomics=*/true);
  if (terms && (terms.is(0) || terms.is(1))) return {type};
  Expr isShort = isShortSum(work, terms);
  const bool dithers = prefersDither(work, stages, array) && !work.assume.requireOrWish(isShort);
  if (dithers)
    isShort = isShortSum(work, mostRoundings(work, stages, array, /*countsAtomics=*/false));
  if (isShort.is(1) || work.assume.requireOrWish(isShort | isSparselyUpdated(work, stages, array)))
    return {computeTypeOf(type), dithers};
  return {doublePrecisionOf(type)};
}

Type typeThrough(Workspace& work, Stage& stage, ArrayId array, const LoopTest& isChosen) {
  const Type type = work[array].type;
  if (!mayHaveShadow(work, {&stage}, array)) return type;
  const Expr terms = mostRoundingsThrough(work, stage, array, isChosen);
  if (terms && (terms.is(0) || terms.is(1))) return type;
  Expr suffices = isShortSum(work, terms);
  if (work[array].isOutput) suffices = suffices | isSparselyUpdated(work, {&stage}, array);
  return work.assume.requireOrWish(suffices) ? computeTypeOf(type) : doublePrecisionOf(type);
}

bool hasLongSums(Workspace& work, const Stage& stage,
                 const std::function<int(const Stmt&)>& threadsOf) {
  if (work.attributes.strict) return false;
  TermCounts counts(work, stage);
  return anyStmt(stage.body, [&](const Stmt& loop) {
    if (!loop.isLoop()) return false;
    const std::vector<LocalSum> sums = variableSums(work, loop);
    ExprMap terms;
    for (const LocalSum& sum : sums) {
      Expr& count = terms.try_emplace(sum.old, work.integer(0)).first->second;
      count = boundOfSum(count, counts.within(*sum.update, &loop));
    }
    const bool isLong = std::ranges::any_of(sums, [&](const LocalSum& sum) {
      const Expr count = terms[sum.old];
      return !count || !work.assume.requireOrWish(isShortSum(work, count / threadsOf(loop)));
    });
    if (isLong) work.remark({Remark::BlockedSum, loop.site});
    return isLong;
  });
}

SumBlocks chooseSumBlocks(Workspace& work, const Stmt& loop) {
  const std::optional<std::int64_t> trips = writtenOutTrips(loop);
  SumBlocks blocks;
  std::int64_t termsPerIteration = 1;
  for (const LocalSum& sum : variableSums(work, loop)) {
    if (std::ranges::count(blocks.sums, sum.old) != 0) continue;
    const std::int64_t terms = termsIn(loop.body, sum.old);
    if (trips && *trips * terms <= kBlockTerms) continue;
    blocks.sums.push_back(sum.old);
    termsPerIteration = std::max(termsPerIteration, terms);
  }
  const int terms = kBlockTerms * (loop.isVectorLoop() ? kFewestSumLanes : 1);
  const int fitting = floorPowerOfTwo(terms / termsPerIteration);
  blocks.iterations = work.tuned("sum_block", std::max(fitting, kFewestBlockIterations));
  const bool isGeneral = work.isGpu() && !work.assume.isInformed();
  blocks.unroll = isGeneral && loop.unroll == 0 ? kGeneralBlockUnroll : loop.unroll;
  return blocks;
}

// Rows whose lengths come from data are mostly short, and an innermost loop is cheap to copy.
bool isMostlyShort(const Stmt& loop, Expr span) {
  return !span.isLaunchInvariant() && !anyStmt(loop.body, [](const Stmt& stmt) {
    return stmt.isLoop() || stmt.kind == StmtKind::Barrier;
  });
}

}  // namespace ndk::middle
