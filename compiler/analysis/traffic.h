#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The memory that one statement touches over a whole launch.
struct Access {
  const ir::Stmt* stmt = nullptr;
  ir::Expr offset;  ///< As it is away from the array's edges.
  int bytes = 0;    ///< Of one element.
  /// About how many bytes it touches, taking every unknown size to be large.
  double weight = 0;
  bool isHeavy = false;  ///< Its weight is close to the greatest.
  bool isConditional = false;
  std::vector<const ir::Stmt*> loops;  ///< Those around it, outermost first.

  bool isWrite() const { return stmt->isWrite(); }
  bool isInside(const ir::Stmt& loop) const;
};

/// How a stage moves through memory. It points into the stage, which must not change meanwhile.
class Traffic {
 public:
  Traffic(Workspace& work, const Stage& stage);

  const std::vector<Access>& accesses() const { return accesses_; }
  const std::vector<Access>& heavy() const { return heavy_; }
  std::vector<Access> accessesIn(const ir::Stmt& loop) const;
  std::vector<Access> heavyIn(const ir::Stmt& loop) const;

  /// How far `access` moves for each step of an axis or an induction variable; null if that is
  /// irregular.
  ir::Expr strideOf(const Access& access, ir::Expr variable);
  bool moves(const Access& access, ir::Expr variable);
  /// The stride, if it is so small that neighbours along `variable` share cache sectors.
  std::optional<int> denseStride(const Access& access, ir::Expr variable);
  /// True if the bounds of some loop change with `variable`.
  bool controlsLoop(ir::Expr variable);

  /// How many loads fetch what another one fetches a step further along `variable`.
  int overlappingLoads(ir::Expr variable);

 private:
  void collect(const ir::Block& block, Access around);
  void classify(const ir::Stmt& loop, const Access& inside);
  double weigh(const Access& access);
  const ir::ExprSet& dependentsOf(ir::Expr variable);

  Workspace& work_;
  const Stage& stage_;
  ir::Rewriter withoutRemaps_;
  std::vector<Access> accesses_;
  std::vector<Access> heavy_;
  /// For each `For`, where its accesses begin and end in `accesses_`.
  std::unordered_map<const ir::Stmt*, std::pair<std::size_t, std::size_t>> spans_;
  /// The axes, and the induction variables of the loops that always run, between fixed bounds.
  ir::ExprSet independent_;
  bool hasDependentLoop_ = false;
  std::unordered_map<ir::Expr, ir::ExprSet> dependents_;
};

}  // namespace ndk::middle
