#pragma once

#include <array>
#include <span>
#include <unordered_map>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Upper bounds on how often the code of a stage repeats. Each is a size expression, or null where
/// only data can tell. It points into the stage, which must not change meanwhile.
class TermCounts {
 public:
  TermCounts(Workspace& work, const Stage& stage);

  /// The rounds of a `For` or a `Loop`.
  ir::Expr trips(const ir::Stmt& loop);
  /// The rounds of the busiest loop in `stmt`, in all; 1 if it has no loop.
  ir::Expr iterations(const ir::Stmt& stmt);

  /// The loops around `stmt`, outermost first.
  std::vector<const ir::Stmt*> loopsAround(const ir::Stmt& stmt) const;
  /// How often `update` changes any one variable or element while `loop` runs, or if that is null,
  /// while the item does.
  ir::Expr within(const ir::Stmt& update, const ir::Stmt* loop = nullptr);
  /// How many points of `dimensions`, which are axes or steps, `update` has for any one element.
  ir::Expr across(const ir::Stmt& update, std::span<const Dimension> dimensions);

 private:
  void learn(const ir::Block& block, const ir::Stmt* loop);
  ir::Expr bound(ir::Expr expr, bool isUpper);
  ir::Expr boundOfOperation(ir::Expr expr, bool isUpper);
  bool mayWrapPast(ir::Expr expr, bool isUpper);
  const ir::ExprSet& changingIn(const ir::Stmt& loop);

  Workspace& work_;
  const Stage& stage_;
  std::unordered_map<ir::Expr, std::pair<ir::Expr, ir::Expr>> ranges_;  ///< Begin and end.
  std::unordered_map<const ir::Stmt*, const ir::Stmt*> loopAround_;
  std::unordered_map<const ir::Stmt*, ir::ExprSet> changing_;
  std::array<ir::ExprMap, 2> bounds_;  ///< Lower and upper.
};

/// Of two such bounds. The result is null if either is, or if it is a huge constant.
ir::Expr boundOfProduct(ir::Expr a, ir::Expr b);
ir::Expr boundOfSum(ir::Expr a, ir::Expr b);

/// The condition that a `float32` sum of so many terms, added one by one, stays accurate.
ir::Expr isShortSum(Workspace& work, ir::Expr terms);

}  // namespace ndk::middle
