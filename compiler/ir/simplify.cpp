#include "compiler/ir/simplify.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/expr_table.h"
#include "compiler/ir/local_sums.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/scalarise_locals.h"
#include "compiler/ir/traverse.h"

namespace ndk::ir {
namespace {

class DeadCodeRemover {
 public:
  explicit DeadCodeRemover(bool keepLoads) : keepLoads_(keepLoads) {}

  void run(Block& block) {
    // Only a loop lets a later statement feed an earlier one, so this soon settles.
    do {
      changed_ = false;
      position_ = 0;
      mark(block);
    } while (changed_);
    position_ = 0;
    sweep(block);
  }

 private:
  /// `live_` lists the statements from last to first, each after those inside it.
  bool mark(const Block& block) {
    bool any = false;
    for (const Stmt& stmt : block | std::views::reverse) {
      const bool inBody = mark(stmt.body), inOtherwise = mark(stmt.otherwise);
      const std::size_t position = position_++;
      if (position == live_.size()) live_.push_back(false);
      if (!live_[position] && (inBody || inOtherwise || isNeeded(stmt))) {
        live_[position] = changed_ = true;
        for (const Expr index : stmt.indices) need(index);
        for (const Expr operand : stmt.operands) need(operand);
      }
      any = any || live_[position];
    }
    return any;
  }

  void need(Expr expr) {
    if (needed_[expr]) return;
    needed_.set(expr, true);
    for (const Expr operand : expr.operands()) need(operand);
  }

  bool isNeeded(const Stmt& stmt) const {
    switch (stmt.kind) {
      case StmtKind::Assign: return needed_[stmt.target];
      case StmtKind::Load: return keepLoads_ || isResultUsed(stmt);
      case StmtKind::Let:
      case StmtKind::Apply:
      case StmtKind::GroupReduce:
      case StmtKind::Address:
      case StmtKind::Shuffle: return isResultUsed(stmt);
      case StmtKind::If:
      case StmtKind::For:
      case StmtKind::Scope: return false;
      default: return true;
    }
  }

  bool isResultUsed(const Stmt& stmt) const {
    return std::ranges::any_of(stmt.results, [&](Expr result) { return needed_[result]; });
  }

  void sweep(Block& block) {
    auto kept = block.rbegin();
    for (Stmt& stmt : block | std::views::reverse) {
      sweep(stmt.body);
      sweep(stmt.otherwise);
      if (!live_[position_++]) continue;
      if (stmt.isAtomic() && !keepLoads_ && !isResultUsed(stmt)) stmt.results.clear();
      if (&*kept != &stmt) *kept = std::move(stmt);
      ++kept;
    }
    block.erase(block.begin(), kept.base());
  }

  bool keepLoads_;
  bool changed_ = false;
  std::size_t position_ = 0;
  ExprTable<bool> needed_;
  std::vector<bool> live_;
};

/// The arrays that a nest writes, and that are not allocated within it.
std::set<ArrayId> sharedByNests(const Kernel& kernel) {
  std::set<ArrayId> shared;
  forEachStmt(kernel.body, [&](const Stmt& stmt) {
    if (kernel.nestOf(stmt) != 0) shared.merge(outerArraysWritten(stmt.body));
  });
  return shared;
}

}  // namespace

void removeDeadCode(Block& block) { DeadCodeRemover(false).run(block); }

void normalise(Kernel& kernel) {
  // Folding a condition can put an exit at the end of its scope, and the reverse.
  for (int round = 0; round < 2; ++round) {
    structureExits(kernel.body);
    scalariseLocals(*kernel.context, kernel.arrays, kernel.body, sharedByNests(kernel));
    propagateValues(*kernel.context, kernel.body);
    gatherLocalSums(kernel.body);
    DeadCodeRemover(true).run(kernel.body);
  }
  widenLocalSums(
      *kernel.context, kernel.arrays, kernel.body, [&](const Stmt& loop, const LocalSum& sum) {
        const bool widens = isHalf(sum.old.type()) && !kernel.attributesAt(loop.site).strict;
        return widens ? std::optional(Type::Float32) : std::nullopt;
      });
}

}  // namespace ndk::ir
