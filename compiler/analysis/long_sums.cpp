#include "compiler/analysis/long_sums.h"

#include <algorithm>
#include <map>
#include <optional>

#include "compiler/analysis/term_counts.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool usesOtherwise(const Block& block, ArrayId array) {
  return anyStmt(block, [&](const Stmt& stmt) {
    return stmt.isAccess() && stmt.array == array && stmt.kind != StmtKind::Accumulate;
  });
}

class UpdateCount {
 public:
  UpdateCount(Workspace& work, const std::vector<Stage*>& stages, ArrayId array, bool countsAtomics)
      : work_(work), array_(array), countsAtomics_(countsAtomics) {
    spansSteps_ = std::ranges::none_of(
        stages, [&](const Stage* stage) { return usesOtherwise(stage->body, array); });
    for (const Stage* stage : stages) add(*stage);
  }

  Expr most() const {
    Expr most = work_.integer(0);
    for (const auto& [constants, count] : counts_) {
      most = areCountsApart() && most && count ? max(most, count) : boundOfSum(most, count);
    }
    return most;
  }

 private:
  bool isCounted(const Stmt& stmt) const {
    return stmt.kind == StmtKind::Accumulate && stmt.array == array_ &&
           mayDeferRounding(work_, stmt) && (countsAtomics_ || !stmt.contends);
  }

  void add(const Stage& stage) {
    std::optional<TermCounts> counts;
    forEachStmt(stage.body, [&](const Stmt& stmt) {
      if (!isCounted(stmt)) return;
      if (!counts) counts.emplace(work_, stage);
      const bool isOfNest = stmt.site != SiteId::None && work_.facts[stmt.site].contendsInNest;
      Expr count = stmt.contends
                       ? boundOfProduct(counts->within(stmt), counts->across(stmt, stage.axes))
                   : isOfNest ? counts->within(stmt)
                              : ownCount(*counts, stmt);
      if (spansSteps_) count = boundOfProduct(count, counts->across(stmt, work_.steps));
      Constants constants;
      for (const Expr index : stmt.indices) constants.push_back(index.integer());
      Expr& total = counts_.try_emplace(constants, work_.integer(0)).first->second;
      total = boundOfSum(total, count);
    });
  }

  /// Counts within the outermost loop in which nothing else is done with the array.
  Expr ownCount(TermCounts& counts, const Stmt& update) const {
    for (const Stmt* loop : counts.loopsAround(update)) {
      if (spansSteps_ || !usesOtherwise(loop->body, array_)) return counts.within(update, loop);
    }
    return work_.integer(1);
  }

  /// True if all the updates have constants in the same dims, so that no two counts share an
  /// element.
  bool areCountsApart() const {
    const auto isConstant = [](const auto& index) { return index.has_value(); };
    return std::ranges::all_of(counts_, [&](const auto& entry) {
      return std::ranges::equal(entry.first, counts_.begin()->first, {}, isConstant, isConstant);
    });
  }

  using Constants = std::vector<std::optional<std::int64_t>>;

  Workspace& work_;
  ArrayId array_;
  bool countsAtomics_;
  bool spansSteps_ = false;           ///< Nothing else is done with the array.
  std::map<Constants, Expr> counts_;  ///< For the updates that have these constant indices.
};

}  // namespace

bool drifts(const LocalSum& sum) {
  return sum.combine == Combine::Add && partOf(sum.old.type()) == Type::Float32;
}

std::vector<LocalSum> variableSums(const Workspace& work, const Stmt& loop) {
  if (loop.isOfProduct) return {};
  std::vector<LocalSum> sums = localSumsIn(loop, work.arrays);
  ExprSet excluded;
  for (const LocalSum& sum : sums) {
    if (!drifts(sum) || !sum.update->target) excluded.insert(sum.old);
  }
  std::erase_if(sums, [&](const LocalSum& sum) { return excluded.contains(sum.old); });
  return sums;
}

bool mayDeferRounding(const Workspace& work, const Stmt& update) {
  if (update.combine > (isHalf(work[update.array].type) ? Combine::Mul : Combine::Add))
    return false;
  // An update that a pass has made has no site.
  if (update.contends || update.site == SiteId::None) return true;
  const safety::SiteFacts& facts = work.facts[update.site];
  return facts.contends || facts.isRunningTotal;
}

Expr mostRoundings(Workspace& work, const std::vector<Stage*>& stages, ArrayId array,
                   bool countsAtomics) {
  return UpdateCount(work, stages, array, countsAtomics).most();
}

Expr mostRoundingsThrough(Workspace& work, const Stage& stage, ArrayId array,
                          const LoopTest& isChosen) {
  TermCounts counts(work, stage);
  return counts.sumOver(stage.body, StmtKind::Accumulate, array, [&](const Stmt& update) {
    const auto renews = [&](const Stmt& stmt) {
      return stmt.kind == StmtKind::Allocate && stmt.array == array;
    };
    for (const Stmt* loop : counts.loopsAround(update)) {
      if (mayDeferRounding(work, update) && !usesOtherwise(loop->body, array) &&
          !anyStmt(loop->body, renews))
        return counts.through(update, *loop, isChosen);
    }
    return work.integer(0);
  });
}

}  // namespace ndk::middle
