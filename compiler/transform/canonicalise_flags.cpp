#include "compiler/transform/canonicalise_flags.h"

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/transform/load_speculator.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool setsFlag(const Stmt& stmt) { return stmt.target && stmt.target.type() == Type::Bool; }

/// Rewrites `if (c) flag = true;`, and the same with `false`.
bool joinBranch(Stmt& branch) {
  if (branch.kind != StmtKind::If || branch.body.size() != 1 || !branch.otherwise.empty())
    return false;
  const Stmt& set = branch.body[0];
  if (!setsFlag(set) || !set.operands[0].integer()) return false;
  const Expr flag = set.target, condition = branch.operands[0];
  branch = makeAssign(flag, set.operands[0].is(1) ? flag | condition : flag & ~condition);
  return true;
}

/// `code` is what the left operand of a `||` or a `&&` may skip.
bool onlyReads(const Block& code) {
  return !anyStmt(code, [](const Stmt& stmt) {
    return stmt.kind != StmtKind::Let && stmt.kind != StmtKind::Load && stmt.kind != StmtKind::If &&
           stmt.kind != StmtKind::Assign;
  });
}

/// For the `update` of a flag, drops the branch on that flag around the making of its operand.
bool dropShortCircuit(LoadSpeculator& loads, Block& block, Block::iterator update) {
  const Expr flag = update->target, value = update->operands[0];
  if (value.op() != Op::Or && value.op() != Op::And) return false;
  const auto branch = std::find_if(std::reverse_iterator(update), block.rend(),
                                   [](const Stmt& stmt) { return stmt.kind != StmtKind::Let; });
  if (branch == block.rend() || branch->kind != StmtKind::If || !branch->otherwise.empty())
    return false;
  const Expr test = value.op() == Op::Or ? ~branch->operands[0] : branch->operands[0];
  const auto copy = std::find_if(block.begin(), update, [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::Let && stmt.results[0] == test && stmt.operands[0] == flag;
  });
  const auto isFlag = [&](Expr operand) { return operand == flag || operand == test; };
  if (copy == update || !onlyReads(branch->body) || std::ranges::none_of(value.operands(), isFlag))
    return false;

  // What the branch sets must be seen by the update alone, and the flag must not change before it.
  const std::vector<Expr> held = assignedBy(*branch);
  const ExprSet affected = affectedBy({branch.base(), update}, {held.begin(), held.end()});
  const auto sees = [&](const Stmt& stmt) { return touchesAny(stmt, affected); };
  const auto declares = [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::Let && std::ranges::count(held, stmt.results[0]) != 0;
  };
  const auto changes = [&](const Stmt& stmt) {
    return std::ranges::count(assignedBy(stmt), flag) != 0;
  };
  if (std::any_of(update + 1, block.end(), sees) || std::any_of(copy, update, changes) ||
      std::count_if(block.begin(), update, declares) != std::ssize(held))
    return false;
  const auto mayFault = [&](const Stmt& stmt) { return stmt.isAccess() && !loads.canClamp(stmt); };
  if (anyStmt(branch->body, mayFault)) return false;
  forEachStmt(branch->body, [&](Stmt& stmt) {
    if (stmt.isAccess()) loads.clamp(stmt);
  });
  branch->operands[0] = flag.context().boolean(true);
  update->operands[0] = substitute(value, {{test, flag}});
  return true;
}

bool canonicalise(LoadSpeculator& loads, Block& block, bool isInLoop) {
  bool changed = false;
  for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
    changed |= canonicalise(loads, stmt->body, isInLoop || stmt->kind == StmtKind::For);
    changed |= canonicalise(loads, stmt->otherwise, isInLoop);
    if (isInLoop)
      changed |= joinBranch(*stmt) || (setsFlag(*stmt) && dropShortCircuit(loads, block, stmt));
  }
  return changed;
}

}  // namespace

void canonicaliseFlags(Workspace& work, Stage& stage) {
  if (!anyStmt(stage.body, setsFlag)) return;
  LoadSpeculator loads(work, stage.axes, stage.body);
  if (canonicalise(loads, stage.body, false)) simplify(work, stage.body);
}

}  // namespace ndk::middle
