#include "compiler/lower/gpu/sum_in_warps.h"

#include <utility>

#include "compiler/analysis/accumulations.h"
#include "compiler/analysis/axes.h"
#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/lower/gpu/group_reduce.h"
#include "compiler/lower/gpu/lane_axis.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/long_sums.h"
#include "compiler/transform/lower_accumulations.h"
#include "compiler/transform/mask_effects.h"
#include "compiler/transform/order_axes.h"
#include "compiler/transform/private_copies.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/strips.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool needsCopies(Workspace& work, const Stage& stage) {
  return work.asTrial([&] {
    return std::ranges::count(lowerAccumulations(work, stage), Role::CombineCopies, &Stage::role) !=
           0;
  });
}

class WarpSummer {
 public:
  WarpSummer(Workspace& work, Stage stage, Sites sites)
      : work_(work),
        stage_(std::move(stage)),
        sites_(std::move(sites)),
        varying_(affectedBy(stage_.body, {stage_.axes.back().index})) {
    // Another item may change what a load of an output gives, or an atomic.
    const std::set<ArrayId> written = arraysWritten(stage_.body);
    forEachStmt(std::as_const(stage_.body), [&](const Stmt& stmt) {
      if (stmt.isAccess() && written.contains(stmt.array))
        varying_.insert(stmt.results.begin(), stmt.results.end());
    });
    varying_ = affectedBy(stage_.body, std::move(varying_));
    for (const Dimension& axis : std::span(stage_.axes).first(stage_.axes.size() - 1)) {
      if (!keepsApart(work, stage_, axis.index, [&](const Stmt& stmt) { return isSummed(stmt); }))
        others_.push_back(axis);
    }
  }

  bool isPossible() {
    Expr elements = work_.integer(0);
    forEachStmt(std::as_const(stage_.body), [&](const Stmt& stmt) {
      if (isSummed(stmt)) elements = elements + work_.elementCount(stmt.array);
    });
    // Threads past the end of the axis skip such a statement, and later proofs may rest on it.
    const auto setsWhenSkipped = [&](const Stmt& stmt) {
      return !mayRunUnmasked(work_, stmt) && !(isUniform(stmt) && holdsSum(stmt)) &&
             !assignedBy(stmt).empty();
    };
    return !anyStmt(stage_.body, setsWhenSkipped) && areInStep(stage_.body) &&
           work_.assume.prefer(le(kWarp / 2, stage_.axes.back().extent)) &&
           work_.assume.prefer(le(elements * workers(), kMostWarpCopyElements));
  }

  std::vector<Stage> run() {
    std::vector<Stage> stages, after;
    forEachStmt(std::as_const(stage_.body), [&](const Stmt& stmt) {
      if (!isSummed(stmt) || copies_.contains({stmt.array, stmt.combine})) return;
      const Type type = typeOfCopy(work_, stage_, stmt.array, stmt.combine, work_.integer(1));
      Copies copies = copiesOf(
          work_, stmt.array,
          {work_.context.mutableVariable(work_[stmt.array].name, type), stmt.combine}, workers());
      copies_[{stmt.array, stmt.combine}] = copies.buffer;
      stages.push_back(std::move(copies.clearing));
      after.push_back(std::move(copies.combining));
    });
    worker_ = work_.integer(0);
    for (const auto& [index, extent] : others_) worker_ = worker_ * extent + index;
    lanes_ = splitIntoLanes(work_, stage_, kWarp, kSmallBlockThreads / kWarp);
    worker_ = worker_ * lanes_.group.extent + lanes_.group.index;
    stage_.body = rewrite(std::move(stage_.body));
    substitute(stage_.body, {{lanes_.axis.index, lanes_.item(lanes_.lane)}});
    stripLoops(work_, strips_, stage_.axes, stage_.body);
    stages.push_back(std::move(stage_));
    append(stages, std::move(after));
    return stages;
  }

 private:
  bool isSummed(const Stmt& stmt) const { return contendsAt(stmt, sites_); }
  bool holdsSum(const Stmt& stmt) const {
    return anyStmt(stmt, [&](const Stmt& inner) { return isSummed(inner); });
  }
  /// True of a loop or a branch that all the threads of a warp go through alike.
  bool isUniform(const Stmt& stmt) const {
    return (stmt.kind == StmtKind::For || stmt.kind == StmtKind::If) && !usesAny(stmt, varying_);
  }
  Expr workers() { return work_.itemCount(others_) * ceilDiv(extent_, kWarp); }

  /// True if each element is known wherever the threads are in step again.
  bool areInStep(const Block& block) const {
    return std::ranges::all_of(block, [&](const Stmt& stmt) {
      if (isUniform(stmt)) return areInStep(stmt.body) && areInStep(stmt.otherwise);
      const ExprSet inner = declaredIn({stmt});
      return !leavesEarly(stmt) && !(stmt.isAtomic() && !stmt.results.empty()) &&
             !anyStmt(stmt, [&](const Stmt& update) {
               return isSummed(update) &&
                      (mentionsAny(update.indices, varying_) ||
                       mentionsAny(update.indices, inner) || (&update != &stmt && hasLoop({stmt})));
             });
    });
  }

  Block rewrite(Block block) {
    Block out;
    for (Stmt& stmt : block) {
      if (isUniform(stmt) && holdsSum(stmt)) {
        if (stmt.kind == StmtKind::For && !hasLoop(stmt.body) && isJammable(stmt.body))
          strips_.push_back({stmt.results[0], std::min(floorPowerOfTwo(kMostWarpSumStatements /
                                                                       statementCount(stmt.body)),
                                                       kWarp)});
        stmt.body = rewrite(std::move(stmt.body));
        stmt.otherwise = rewrite(std::move(stmt.otherwise));
        out.push_back(std::move(stmt));
        continue;
      }
      Block code{std::move(stmt)}, sums;
      forEachStmt(code, [&](Stmt& update) {
        if (isSummed(update)) update = takeTerm(update, out, sums);
      });
      maskEffects(work_, code, lanes_.exists(lanes_.lane), stale_);
      append(out, std::move(code));
      append(out, std::move(sums));
    }
    return out;
  }

  /// Gives the statement that takes the place of `update`.
  Stmt takeTerm(const Stmt& update, Block& before, Block& after) {
    work_.remark({Remark::WarpCopies, update.site});
    const ArrayId buffer = copies_.at({update.array, update.combine});
    const Expr identity = identityOf(work_.context, update.combine, update.operands[0].type());
    const Expr term = work_.context.mutableVariable("term", identity.type());
    before.push_back(makeLet(term, identity));
    const Expr sum = combineInWarp(work_, update.combine,
                                   select(lanes_.exists(lanes_.lane), term, identity), after);
    // The proof that the element exists may rest on a condition around the update.
    Expr writes = eq(lanes_.lane, 0);
    for (std::size_t dim = 0; dim < update.indices.size(); ++dim)
      writes = writes & isInside(update.indices[dim], work_[update.array].shape[dim]);
    // An atomic does not wait for the old value. Only this thread makes any there, so they keep
    // their order.
    after.push_back(makeIf(
        writes,
        {makeAtomic({}, {buffer, {worker_, flatIndexOf(work_, elementOf(update))}, update.site},
                    update.combine, {convert(sum, work_[buffer].type)})}));
    return makeAssign(term, update.operands[0]);
  }

  Workspace& work_;
  Stage stage_;
  Sites sites_;
  ExprSet varying_;  ///< What may differ among the threads of a warp.
  ExprSet stale_ = staleIn(work_, stage_.body);
  Expr extent_ = stage_.axes.back().extent;
  std::vector<Dimension> others_;  ///< The other axes along which items meet.
  std::map<std::pair<ArrayId, Combine>, ArrayId> copies_;
  LaneAxis lanes_;
  Expr worker_;
  std::vector<Strip> strips_;
};

}  // namespace

std::vector<Stage> sumInWarps(Workspace& work, Stage stage) {
  if (!isTunable(work, stage) || stage.axes.empty() || stage.axes.size() >= kMaxRank ||
      !anyStmt(stage.body, &Stmt::contends) || !contains(stage.body, StmtKind::For) ||
      !needsCopies(work, stage))
    return {std::move(stage)};
  Stage ordered = stage;
  orderAxes(work, ordered);
  if (ordered.axes.empty()) return {std::move(stage)};
  WarpSummer summer(work, std::move(ordered),
                    repeatableSites(work, stage.body, orderedArrays(work, stage.body)));
  return summer.isPossible() ? summer.run() : std::vector{std::move(stage)};
}

}  // namespace ndk::middle
