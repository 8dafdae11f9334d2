#pragma once

#include <optional>

#include "compiler/derivative/elements.h"
#include "compiler/derivative/liveness.h"

namespace ndk::derivative {

bool isLongLoop(const ir::Stmt& stmt);
bool onlyAddsTo(const ir::Stmt& stmt, ir::ArrayId array);

/// Additions that the loops of one statement make to an array, at indices that can be solved for
/// the loops' own. They differ only in the dims whose index is fixed.
class Term {
 public:
  /// Those of all the additions of `stmt` to `array`, or none if one of them cannot be solved.
  static std::vector<Term> allOf(Draft& draft, const ir::Stmt& stmt, ir::ArrayId array);

  /// What its code reads from outside.
  const Live& inputs() const { return inputs_; }
  /// The loop that is solved for in each dim, or null if the index is fixed.
  std::vector<const ir::Stmt*> solvedLoops() const;
  /// Those of its first addition, with null for the others.
  std::vector<ir::Expr> fixedIndices() const;
  /// True if the index of `dim` is just that of its loop.
  bool isBare(std::size_t dim) const;
  /// True if the statement may as well make these additions as it stands.
  bool isFastAsItIs() const;
  /// True if its values come from a long loop, which the statement may need for other ends too.
  bool repeatsLoop() const;
  /// True if it reaches the whole array, or the same part of it, whatever lies around it.
  bool hasFixedReach(std::size_t dim) const;

  /// Gives the variable that sums up the element with these fixed indices; the rest are null.
  using Totals = std::function<ir::Expr(const std::vector<ir::Expr>& fixed)>;
  /// Code that adds up what goes to the element whose varying indices are `place`. Where
  /// `isInRange[dim]`, that index is known to be within the range of its loop.
  ir::Block gather(const std::vector<ir::Expr>& place, const std::vector<bool>& isInRange,
                   const Totals& totals) const;
  /// For one of its additions: true where a boundary mode sends it to an element that `gather` does
  /// not account for.
  ir::Expr isLeftOver(const ir::Stmt& addition) const;
  /// Code that fails if an index under `Wrap` may overflow, and so skip or repeat elements, which
  /// `gather` cannot follow.
  ir::Block offsetChecks() const;
  bool has(const ir::Stmt& addition) const { return sites_.contains(addition.site); }

 private:
  /// The index is `stride * loop + rest`.
  struct Solution {
    ir::Expr loop;
    std::int64_t stride = 1;
    ir::Expr rest;
    ir::Boundary mode = ir::Boundary::None;
    bool wraps = false;  ///< Under `Wrap`, the loop reaches each element at most once.
  };

  Term(Draft& draft, const ir::Stmt& stmt, ir::ArrayId array, std::set<ir::SiteId> sites);
  std::vector<ir::Expr> fixedIndicesOf(const ir::Stmt& addition) const;
  bool solve();
  bool solve(std::size_t dim, const Path& path);
  bool isCheapToRepeat(const Path& path) const;
  const ir::Stmt* loopOf(ir::Expr index) const;
  bool mayBeHuge(ir::Expr offset) const;
  ir::Block opened(ir::Stmt loop, const std::vector<ir::Expr>& place,
                   const std::vector<bool>& isInRange) const;

  Draft* draft_;
  ir::ArrayId array_;
  std::set<ir::SiteId> sites_;
  ir::Block code_;  ///< The statement, cut down to these additions.
  Live inputs_;
  std::vector<Solution> solutions_;
  Variables hoisted_;  ///< Loops that a solution needs, but that lie inside the solved one.
};

}  // namespace ndk::derivative
