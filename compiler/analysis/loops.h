#pragma once

#include <algorithm>
#include <optional>

#include "compiler/analysis/reducers.h"
#include "compiler/variant/workspace.h"

/// Whether the iterations of a loop depend on each other, and other facts about its form.
namespace ndk::middle {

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

inline bool isGroup(const ir::Stmt& stmt) {
  return stmt.kind == ir::StmtKind::If && stmt.operands[0].is(1);
}

/// The number of iterations of a loop with a step of 1.
ir::Expr tripsOf(Workspace& work, const ir::Stmt& loop);

/// The end of `loop`, without a slice's `max` with 0, which changes nothing.
ir::Expr endOf(const ir::Stmt& loop);

/// True only if `size` is a size that is nearer to 0 than `limit`, at every call.
bool isWithin(Workspace& work, ir::Expr size, std::int64_t limit);

/// If `index` takes a different value for each value of one of `variables`, and depends on nothing
/// else in `changing`: that variable. Otherwise null.
ir::Expr soleVariable(Workspace& work, ir::Expr index, const ir::ExprSet& variables,
                      const ir::ExprSet& changing);

/// True if, in some dim, all of `accesses` have one index whose `soleVariable` is `induction`, so
/// that they touch other elements for each of its values.
bool areSeparate(Workspace& work, const std::vector<const ir::Stmt*>& accesses, ir::Expr induction,
                 const ir::ExprSet& changing);

/// True if `accesses` are updates that one item may make in any order.
bool commuteWithEachOther(const Workspace& work, const std::vector<const ir::Stmt*>& accesses);

/// True if, in some dim, the indices of `a` and `b` differ by a constant and use nothing
/// `changing`.
bool areApart(Workspace& work, const ir::Stmt& a, const ir::Stmt& b, const ir::ExprSet& changing);

/// True of a `For` whose bounds the host cannot tell without reading from the device.
bool hasBoundFromData(const Workspace& work, const ir::Stmt& stmt);

/// True if interleaving several items of `block` can pay: it has no local array, `printf`, early
/// exit or atomic whose result is used.
bool isJammable(const ir::Block& block);

/// True if `stmt` prints, or writes any array but a local one.
bool hasOuterEffects(const Workspace& work, const ir::Stmt& stmt);

/// True if a copy of an item whose effects are masked may run the irregular statements in `stmt`:
/// they have no effect or check, and read only inputs, so they go as they do in the item itself.
bool mayRunUnmasked(const Workspace& work, const ir::Stmt& stmt);

/// True of a statement that items cannot be taken to go through in step.
bool isIrregular(const ir::Stmt& stmt);

}  // namespace ndk::middle
