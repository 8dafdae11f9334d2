#include "compiler/derivative/liveness.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

/// The arrays of which every element is stored by `nest`, which has no exits.
std::vector<ArrayId> overwrittenBy(const Kernel& kernel, const Stmt& nest) {
  const std::vector<const Stmt*> axes = kernel.axesFrom(nest);
  std::vector<Expr> indices, shape;
  for (const Stmt* axis : axes) {
    if (!axis->operands[0].is(0) || !axis->operands[2].is(1)) return {};
    indices.push_back(axis->results[0]);
    shape.push_back(axis->operands[1]);
  }
  std::vector<ArrayId> arrays;
  for (const Stmt& stmt : axes.back()->body) {
    if (stmt.kind == StmtKind::Store && stmt.indices == indices &&
        kernel[stmt.array].shape == shape)
      arrays.push_back(stmt.array);
  }
  return arrays;
}

class Slicer {
 public:
  explicit Slicer(const Draft& draft) : draft_(draft) {}

  void run(Block& block, Live& live) {
    Block kept;
    for (Stmt& stmt : block | std::views::reverse) {
      if (!isNeeded(stmt, live)) continue;
      visit(stmt, live);
      forEachUse(stmt, [&](Expr use) { live.use(use); });
      kept.push_back(std::move(stmt));
    }
    std::ranges::reverse(kept);
    block = std::move(kept);
  }

 private:
  bool isNeeded(const Stmt& stmt, const Live& live) const {
    const auto isLive = [&](Expr result) { return live.variables.contains(result); };
    if (std::ranges::any_of(stmt.results, isLive) && stmt.kind != StmtKind::For) return true;
    if (stmt.kind == StmtKind::Let)
      return isLive(stmt.results[0]) || assigned_.contains(stmt.results[0]);
    if (stmt.kind == StmtKind::Allocate)
      return touched_.contains(stmt.array) || live.arrays.contains(stmt.array);
    return live.isChangedBy(stmt) || !exitsFrom(stmt).empty() ||
           anyStmt(stmt, [](const Stmt& inner) { return inner.kind == StmtKind::Assert; });
  }

  void visit(Stmt& stmt, Live& live) {
    if (stmt.isAccess()) touched_.insert(stmt.array);
    switch (stmt.kind) {
      case StmtKind::Let: assigned_.erase(stmt.results[0]); break;
      case StmtKind::Assign:
        assigned_.insert(stmt.target);
        live.variables.erase(stmt.target);
        break;
      case StmtKind::Load:
      case StmtKind::Atomic: live.arrays.insert(stmt.array); break;
      case StmtKind::Store:
        if (stmt.indices.empty()) live.arrays.erase(stmt.array);
        break;
      case StmtKind::Allocate:
        touched_.erase(stmt.array);
        live.arrays.erase(stmt.array);
        break;
      case StmtKind::If: branch(stmt, live); break;
      case StmtKind::Scope:
        afterScope_[stmt.label] = live;
        run(stmt.body, live);
        break;
      case StmtKind::Exit: live = afterScope_[stmt.label]; break;
      case StmtKind::For:
      case StmtKind::Loop: draft_.isNest(stmt) ? nest(stmt, live) : loop(stmt, live); break;
      default: break;
    }
    for (const Expr result : stmt.results) live.variables.erase(result);
  }

  void branch(Stmt& stmt, Live& live) {
    Live other = live;
    run(stmt.body, live);
    run(stmt.otherwise, other);
    live.add(other);
  }

  /// No item sees what another writes, but through an atomic. A constant's store that races is
  /// kept as if one did, so that the race can be found.
  void nest(Stmt& stmt, Live& live) {
    const auto isSeen = [&](const Stmt& inner) {
      return inner.kind == StmtKind::Atomic || draft_.isRacingConstant(inner);
    };
    if (anyStmt(stmt.body, isSeen)) return loop(stmt, live);
    const Live after = live;
    const std::vector<ArrayId> overwritten = overwrittenBy(draft_.kernel, stmt);
    run(stmt.body, live);
    live.add(after);
    const std::set<ArrayId> loaded = arraysLoaded(stmt.body);
    for (const ArrayId array : overwritten) {
      if (!loaded.contains(array)) live.arrays.erase(array);
    }
  }

  void loop(Stmt& stmt, Live& live) {
    for (;;) {
      Block body = stmt.body;
      Live before = live;
      run(body, before);
      for (const Expr index : stmt.results) before.variables.erase(index);
      // Only what the loop changes can make more of it live.
      Live added;
      std::ranges::set_difference(before.variables, live.variables,
                                  std::inserter(added.variables, added.variables.end()), ById());
      std::ranges::set_difference(before.arrays, live.arrays,
                                  std::inserter(added.arrays, added.arrays.end()));
      live.add(before);
      if (added.isChangedBy(stmt)) continue;
      stmt.body = std::move(body);
      return;
    }
  }

  const Draft& draft_;
  std::map<int, Live> afterScope_;
  // What kept statements name, and so must stay declared even where it is not live.
  ExprSet assigned_;
  std::set<ArrayId> touched_;
};

}  // namespace

void Live::use(Expr expr) {
  ExprSet seen;
  forEachNode(expr, seen, [&](Expr node) {
    if (node.op() == Op::Variable) variables.insert(node);
  });
}

void Live::add(const Live& other) {
  variables.insert(other.variables.begin(), other.variables.end());
  arrays.insert(other.arrays.begin(), other.arrays.end());
}

bool Live::isChangedBy(const Stmt& stmt) const {
  return anyStmt(stmt, [&](const Stmt& inner) {
    return inner.target ? variables.contains(inner.target)
                        : inner.isWrite() && arrays.contains(inner.array);
  });
}

void slice(const Draft& draft, Block& block, Live& live) { Slicer(draft).run(block, live); }

Live linearEffectsOf(const Draft& draft, const Block& block) {
  Live effects;
  for (const Expr target : assignedBy(makeScope(0, block))) {
    if (draft.linearVariables.contains(target)) effects.variables.insert(target);
  }
  for (const ArrayId array : outerArraysWritten(block)) {
    if (draft.linearArrays.contains(array)) effects.arrays.insert(array);
  }
  return effects;
}

Block primalOf(const Draft& draft, Block block) {
  expandStmts(block, [&](Stmt stmt, Block& out) {
    if (!draft.isLinear(stmt)) out.push_back(std::move(stmt));
  });
  return block;
}

}  // namespace ndk::derivative
