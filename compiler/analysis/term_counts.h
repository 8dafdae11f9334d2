#pragma once

#include <array>
#include <functional>
#include <span>
#include <unordered_map>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

using LoopTest = std::function<bool(const ir::Stmt& loop)>;

/// Upper bounds on how often the code of a stage repeats. Each is a size expression, or null where
/// only data can tell. It points into the stage, which must not change meanwhile.
class TermCounts {
 public:
  TermCounts(Workspace& work, const Stage& stage);

  /// The iterations of a `For` or a `Loop`.
  ir::Expr trips(const ir::Stmt& loop);
  /// The iterations of the busiest loop in `stmt`, in all; 1 if it has no loop.
  ir::Expr iterations(const ir::Stmt& stmt);

  /// The loops around `stmt`, outermost first.
  std::vector<const ir::Stmt*> loopsAround(const ir::Stmt& stmt) const;
  /// How often `update` changes any one variable or element while `loop` runs, or if that is null,
  /// while the item does.
  ir::Expr within(const ir::Stmt& update, const ir::Stmt* loop = nullptr);
  /// The same, if an element's updates run on through a loop that `isChosen`: `loop`, or one in it.
  /// Otherwise 0.
  ir::Expr through(const ir::Stmt& update, const ir::Stmt& loop, const LoopTest& isChosen);
  /// At how many points of `dimensions`, which are axes or steps, `update` changes one element.
  ir::Expr across(const ir::Stmt& update, std::span<const Dimension> dimensions);
  /// Adds up the bounds that `termsOf` gives for each access of this `kind` to `array` in `block`.
  ir::Expr sumOver(const ir::Block& block, ir::StmtKind kind, ir::ArrayId array,
                   const std::function<ir::Expr(const ir::Stmt&)>& termsOf) const;

 private:
  void learn(const ir::Block& block, const ir::Stmt* loop);
  /// The loops around `update`, from `loop` inward, in which it may change an element again.
  std::vector<const ir::Stmt*> loopsRepeating(const ir::Stmt& update, const ir::Stmt* loop);
  ir::Expr bound(ir::Expr expr, bool isUpper);
  ir::Expr boundOfOperation(ir::Expr expr, bool isUpper);
  bool mayWrapPast(ir::Expr expr, bool isUpper);
  const ir::ExprSet& changingIn(const ir::Stmt& loop);

  Workspace& work_;
  const Stage& stage_;
  std::unordered_map<ir::Expr, std::pair<ir::Expr, ir::Expr>> ranges_;  ///< Begin and end.
  std::unordered_map<const ir::Stmt*, const ir::Stmt*> loopAround_;
  std::unordered_map<const ir::Stmt*, ir::ExprSet> changing_;  ///< Null stands for the stage.
  std::array<ir::ExprMap, 2> bounds_;                          ///< Lower and upper.
};

/// Of two such bounds. The result is null if either is, or if it is a huge constant.
ir::Expr boundOfProduct(ir::Expr a, ir::Expr b);
ir::Expr boundOfSum(ir::Expr a, ir::Expr b);

}  // namespace ndk::middle
