#include "compiler/transform/shadow_outputs.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/term_counts.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/bins.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/expand_updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// With more elements than this for each update, copying an output would take most of a call.
constexpr int kMostElementsPerUpdate = 16;

/// Copying an output of up to this many elements costs little more than the launches.
constexpr int kSmallOutput = 1 << 20;

bool isOtherUse(const Stmt& stmt, ArrayId array) {
  return stmt.isAccess() && stmt.array == array && stmt.kind != StmtKind::Accumulate;
}

/// True if `update` is part of a sum, or of a half product, that need not round at each step.
bool mayDeferRounding(const Workspace& work, const Stmt& update) {
  if (update.combine > (isHalf(work[update.array].type) ? Combine::Mul : Combine::Add))
    return false;
  // Scheduling's own updates have no site.
  if (update.contends || update.site == SiteId::None) return true;
  const safety::SiteFacts& facts = work.facts[update.site];
  return facts.meets || facts.isRunningTotal;
}

/// Bounds how many rounding updates in a row one element of an output gets.
class UpdateCount {
 public:
  UpdateCount(Workspace& work, const std::vector<Stage*>& stages, ArrayId array, bool countsAtomics)
      : work_(work), array_(array), countsAtomics_(countsAtomics) {
    spansSteps_ = std::ranges::none_of(
        stages, [&](const Stage* stage) { return usesOtherwise(stage->body); });
    for (const Stage* stage : stages) add(*stage);
  }

  /// Null if only data can tell.
  Expr most() const {
    Expr most = work_.integer(0);
    for (const auto& [constants, count] : counts_) {
      most = areGroupsApart() && most && count ? max(most, count) : boundOfSum(most, count);
    }
    return most;
  }

 private:
  bool usesOtherwise(const Block& block) const {
    return anyStmt(block, [&](const Stmt& stmt) { return isOtherUse(stmt, array_); });
  }

  bool isCounted(const Stmt& stmt) const {
    return stmt.kind == StmtKind::Accumulate && stmt.array == array_ &&
           mayDeferRounding(work_, stmt) && (countsAtomics_ || !stmt.contends);
  }

  void add(const Stage& stage) {
    std::optional<TermCounts> counts;
    forEachStmt(stage.body, [&](const Stmt& stmt) {
      if (!isCounted(stmt)) return;
      if (!counts) counts.emplace(work_, stage);
      Expr count = stmt.contends
                       ? boundOfProduct(counts->within(stmt), counts->across(stmt, stage.axes))
                       : ownCount(*counts, stmt);
      if (spansSteps_) count = boundOfProduct(count, counts->across(stmt, work_.steps));
      Constants constants;
      for (const Expr index : stmt.indices) constants.push_back(index.integer());
      Expr& total = counts_.try_emplace(constants, work_.integer(0)).first->second;
      total = boundOfSum(total, count);
    });
  }

  Expr ownCount(TermCounts& counts, const Stmt& update) const {
    for (const Stmt* loop : counts.loopsAround(update)) {
      if (spansSteps_ || !usesOtherwise(loop->body)) return counts.within(update, loop);
    }
    return work_.integer(1);
  }

  /// True if all the updates have constants in the same dims, so that groups share no element.
  bool areGroupsApart() const {
    const auto isConstant = [](const auto& index) { return index.has_value(); };
    return std::ranges::all_of(counts_, [&](const auto& group) {
      return std::ranges::equal(group.first, counts_.begin()->first, {}, isConstant, isConstant);
    });
  }

  using Constants = std::vector<std::optional<std::int64_t>>;

  Workspace& work_;
  ArrayId array_;
  bool countsAtomics_;
  bool spansSteps_ = false;           ///< Nothing else is done with the array.
  std::map<Constants, Expr> counts_;  ///< For the updates that have these constant indices.
};

/// The condition that the call updates so little of a large output that a shadow is not worth it.
Expr isSparselyUpdated(Workspace& work, const std::vector<Stage*>& stages, ArrayId array) {
  Expr updates = work.integer(0);
  for (const Stage* stage : stages)
    updates =
        updates + work.itemCount(stage->axes) * typicalWork(work, stage->axes, stage->body, 1);
  updates = updates * work.itemCount(work.steps);
  return lt(max(updates * kMostElementsPerUpdate, kSmallOutput), work.elementCount(array));
}

/// True if atomics had better correct their own rounding than work on a shadow: in bins that
/// shared memory can hold, and in an output whose copy would crowd the cache.
bool prefersDither(Workspace& work, const std::vector<Stage*>& stages, ArrayId array) {
  const auto isAtomic = [&](const Stmt& stmt) { return stmt.array == array && stmt.contends; };
  const auto stage =
      std::ranges::find_if(stages, [&](const Stage* n) { return anyStmt(n->body, isAtomic); });
  if (work[array].type != Type::Float32 || work.request.kernel.attributes.strict ||
      stage == stages.end())
    return false;
  if (work.isGpu() && (*stage)->axes.empty() &&
      std::ranges::count(smallBins(work, **stage), array) != 0)
    return true;
  const bool servesAnySize = work.request.aheadOfTime || work.request.call == nullptr;
  const int most = work.tuned("small_output", kSmallOutput);
  return servesAnySize || !work.assume.requireOrWish(le(work.elementCount(array), most));
}

/// The type in which the call should keep `array`.
Type typeToKeep(Workspace& work, const std::vector<Stage*>& stages, ArrayId array) {
  const Type type = work[array].type;
  // `atomicCAS` compares bits, and would never find in a shadow what a rounded load gave.
  const auto comparesBits = [&](const Stmt& stmt) {
    return stmt.array == array && stmt.combine == Combine::CompareExchange;
  };
  const auto compares = [&](const Stage* stage) { return anyStmt(stage->body, comparesBits); };
  const bool isNarrow = isHalf(type) || partOf(type) == Type::Float32;
  if (!isNarrow || work[array].space != Space::Parameter || std::ranges::any_of(stages, compares))
    return type;
  const Expr terms = UpdateCount(work, stages, array, true).most();
  if (terms && (terms.is(0) || terms.is(1))) return type;
  Expr isShort = isShortSum(work, terms);
  if (prefersDither(work, stages, array) && !work.assume.requireOrWish(isShort)) {
    work.longAtomicSums.insert(array);
    isShort = isShortSum(work, UpdateCount(work, stages, array, false).most());
  }
  if (isShort.is(1) || work.assume.requireOrWish(isShort | isSparselyUpdated(work, stages, array)))
    return computeTypeOf(type);
  work.longAtomicSums.erase(array);
  return doublePrecisionOf(type);
}

void redirect(Workspace& work, Block& body, ArrayId array, ArrayId shadow) {
  const Type narrow = work[array].type, wide = work[shadow].type;
  expandStmts(body, [&](Stmt stmt, Block& out) {
    const bool mustRound = stmt.kind == StmtKind::Accumulate && stmt.array == array &&
                           !stmt.contends && !mayDeferRounding(work, stmt);
    if (mustRound) return expandOwnUpdate(work, stmt, out);
    out.push_back(std::move(stmt));
  });
  expandStmts(body, [&](Stmt stmt, Block& out) {
    if (!stmt.isAccess() || stmt.array != array) return out.push_back(std::move(stmt));
    stmt.array = shadow;
    if (stmt.kind == StmtKind::Accumulate && stmt.site != SiteId::None)
      work.remark({Remark::Shadow, stmt.site, std::string(nameOf(wide))});
    for (Expr& operand : stmt.operands) {
      if (sizeOf(operand.type()) < sizeOf(wide)) operand = convert(operand, wide);
    }
    const Expr result = stmt.results.empty() ? Expr() : stmt.results[0];
    if (result) stmt.results[0] = work.context.variable(result.name(), wide);
    out.push_back(std::move(stmt));
    if (result) out.push_back(makeLet(result, convert(out.back().results[0], narrow)));
  });
}

}  // namespace

void shadowOutputs(Workspace& work, Program& program) {
  const std::vector<Stage*> stages = computingStagesOf(program);
  std::set<ArrayId> written;
  for (const Stage* stage : stages) written.merge(arraysWritten(stage->body));
  Region before, after;
  for (const ArrayId id : written) {
    const Type type = typeToKeep(work, stages, id);
    const Array array = work[id];
    if (type == array.type) continue;
    const ArrayId shadow = work.addArray(array.name, type, Space::Temporary, array.shape);
    for (Stage* stage : stages) redirect(work, stage->body, id, shadow);
    Expr& overwritten = program.overwritten[static_cast<std::size_t>(id)];
    if (array.initial) {
      before.emplace_back(filling(work, shadow, array.initial));
      overwritten = work.context.boolean(true);
    } else if (!work.assume.require(overwritten)) {
      before.emplace_back(copying(work, shadow, id, Role::WidenShadow));
    }
    after.emplace_back(copying(work, id, shadow, Role::RoundShadow));
  }
  const auto start = std::ranges::find_if(program.body, [](const auto& part) {
    const Stage* stage = std::get_if<Stage>(&part);
    return stage == nullptr || !stage->isPrologueOrEpilogue();
  });
  program.body.insert(start, before.begin(), before.end());
  program.body.insert(program.body.end(), after.begin(), after.end());
}

}  // namespace ndk::middle
