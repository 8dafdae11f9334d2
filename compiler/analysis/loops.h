#pragma once

#include <algorithm>
#include <optional>
#include <set>

#include "compiler/variant/workspace.h"

/// What can be told of a piece of code by looking at it.
namespace ndk::middle {

/// `target = target combine operand`.
struct Update {
  ir::Combine combine = ir::Combine::Add;
  ir::Expr operand;
};

/// Reads an `Assign` as an update whose operand does not depend on its target.
std::optional<Update> updateOf(const ir::Stmt& assign);
ir::Stmt makeUpdate(ir::Expr target, ir::Combine combine, ir::Expr operand);

/// True of float sums and products.
inline bool dependsOnOrder(ir::Combine combine, ir::Type type) {
  return combine <= ir::Combine::Mul && isFloat(partOf(type));
}

struct Reducer {
  ir::Expr variable;
  ir::Combine combine = ir::Combine::Add;
};

struct LoopFacts {
  Obstacle obstacle;  ///< Why the iterations must run in order, on one thread.
  /// The outer variables that the loop changes; it only accumulates into them.
  std::vector<Reducer> reducers;

  bool isParallel() const { return !obstacle; }
};

LoopFacts examineLoop(Workspace& work, const ir::Stmt& loop);

/// True of a `For` whose bounds may differ from item to item.
inline bool isRagged(const ir::Stmt& stmt) {
  return stmt.kind == ir::StmtKind::For &&
         !std::ranges::all_of(stmt.operands, &ir::Expr::isLaunchInvariant);
}

inline bool jumpsOut(const ir::Stmt& stmt) { return !exitsFrom(stmt).empty(); }

/// True if `loop` jumps out, or a failure can end it.
bool leavesEarly(const ir::Stmt& loop);

/// Stands for several statements where there is room for one. Simplifying unwraps it.
inline ir::Stmt makeGroup(ir::Context& context, ir::Block statements) {
  return makeIf(context.boolean(true), std::move(statements));
}

/// How many rounds a loop with a step of 1 makes.
ir::Expr tripsOf(Workspace& work, const ir::Stmt& loop);

/// The variables that `block` declares or assigns.
ir::ExprSet declaredIn(const ir::Block& block);

/// `seeds`, and the variables of `block` whose values can change with them.
ir::ExprSet dependents(const ir::Block& block, ir::ExprSet seeds);
std::set<ir::ArrayId> arraysWritten(const ir::Block& block);
std::set<ir::ArrayId> arraysLoaded(const ir::Block& block);
bool contains(const ir::Block& block, ir::StmtKind kind);

/// True if `stmt` or one inside it writes memory or prints.
bool hasEffects(const ir::Stmt& stmt);
bool hasEffects(const ir::Block& block);

/// If `index` takes a different value for each value of one of `variables`, and depends on nothing
/// else in `changing`: that variable. Otherwise null.
ir::Expr soleVariable(Workspace& work, ir::Expr index, const ir::ExprSet& variables,
                      const ir::ExprSet& changing);

/// True if, in some dim, all of `accesses` have one index whose `soleVariable` is `counter`, so
/// that they touch other elements for each of its values.
bool areSeparate(Workspace& work, const std::vector<const ir::Stmt*>& accesses, ir::Expr counter,
                 const ir::ExprSet& changing);

bool hasBoundFromData(const Workspace& work, const ir::Stmt& stmt);

/// True if interleaving several items of `block` can pay: it has no local array, `printf`, early
/// exit or atomic whose result is used.
bool isJammable(const ir::Block& block);

bool isIrregular(const ir::Stmt& stmt);

}  // namespace ndk::middle
