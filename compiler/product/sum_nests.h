#pragma once

#include "compiler/analysis/reducers.h"
#include "compiler/product/product.h"

namespace ndk::middle {

/// The loops of an item, if they only fold values into variables, all over one range. Their
/// control flow is taken apart, and their expressions use no `Let` that could be substituted.
struct SumNests {
  struct Fold {
    ir::Expr loop;  ///< The induction variable of the outermost one.
    ir::Expr variable;
    Update update;
  };

  ir::Block code;                ///< All but the loops, branches and folds, in order.
  std::vector<ir::Stmt> checks;  ///< The `Assert`s in the loops.
  ir::ExprSet inner;             ///< What is declared in the loops.
  Dimensions depth;
  std::vector<ir::Expr> around;  ///< The conditions under which the loops run.
  std::vector<ir::Expr> inside;  ///< Those under which an iteration folds its values.
  std::vector<Fold> folds;
  ir::SiteId site = ir::SiteId::None;
};

std::optional<SumNests> readSumNests(Workspace& work, const Stage& stage);

/// True if `stmt` is or holds a loop that is more than a few plain iterations.
bool hasLongLoop(const ir::Stmt& stmt);

/// Substitutes each `Let` of `code` that reads nothing mutable, here and into `values`.
ir::Block withoutLets(ir::Block code, ir::ExprMap& values);

/// The statements of `code` that `values` need; or nothing if one of them has an effect or a loop,
/// reads one of `written`, or needs one of `unknown`.
std::optional<ir::Block> sliceOf(const ir::Block& code, const std::vector<ir::Expr>& values,
                                 const std::set<ir::ArrayId>& written, const ir::ExprSet& unknown);

/// Keeps the loads of `code` in range for all indices of `dims`, whatever conditions their proofs
/// rested on. Gives false if it cannot.
bool clampLoads(Workspace& work, ir::Block& code, const Dimensions& dims);

}  // namespace ndk::middle
