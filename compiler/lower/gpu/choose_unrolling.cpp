#include "compiler/lower/gpu/choose_unrolling.h"

#include <algorithm>
#include <bit>

#include "compiler/ir/traverse.h"

namespace ndk::middle {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

bool isLoop(const Stmt& stmt) { return stmt.isLoop(); }

/// About how many instructions one pass through `body` takes on a GPU.
int costOf(const ir::Block& body, Expr index) {
  constexpr int kSlowOperation = 20;
  int cost = 0;
  ir::ExprSet seen;
  ir::ExprSet varying{index};
  ir::forEachStmt(body, [&](const Stmt& stmt) {
    ir::forEachUse(stmt, [&](Expr use) {
      ir::forEachNode(use, seen, [&](Expr node) {
        const auto varies = [&](Expr operand) {
          return operand.isMutable() || varying.contains(operand);
        };
        if (std::ranges::none_of(node.operands(), varies)) return;
        varying.insert(node);
        const bool divides = node.op() >= Op::Div && node.op() <= Op::Mod;
        const bool calls = node.op() == Op::Math && node.function() > ir::MathFunction::Rsqrt &&
                           node.function() < ir::MathFunction::Fma;
        cost += divides || calls || node.op() == Op::Remap ? kSlowOperation : 1;
      });
    });
    varying.insert(stmt.results.begin(), stmt.results.end());
    if (stmt.kind == StmtKind::Report || stmt.kind == StmtKind::Print) cost += kSlowOperation;
    if (stmt.isAccess()) ++cost;
  });
  return cost;
}

int factorFor(const Stmt& loop) {
  constexpr int kBudget = 256;
  constexpr int kMostCopies = 16;
  const auto blocks = [](const Stmt& stmt) {
    return isLoop(stmt) || stmt.kind == StmtKind::Barrier || stmt.kind == StmtKind::Shuffle;
  };
  const auto step = loop.operands[2].integer();
  if (!step || ir::anyStmt(loop.body, blocks)) return 0;
  const int fitting = kBudget / std::max(costOf(loop.body, loop.results[0]), 1);
  if (fitting < 4) return 0;
  const auto begin = loop.operands[0].integer();
  const auto end = loop.operands[1].integer();
  if (begin && end && Wide{*end} - *begin <= Wide{*step} * fitting) return fitting;
  // Each copy's loads are in flight at once, and hold registers.
  const bool loads = ir::anyStmt(loop.body, [](const Stmt& stmt) { return stmt.isAccess(); });
  return loads ? 4 : static_cast<int>(std::bit_floor<unsigned>(std::min(fitting, kMostCopies)));
}

}  // namespace

void chooseUnrolling(Workspace&, ir::Function& function) {
  ir::forEachStmt(function.body, [](Stmt& stmt) {
    if (stmt.kind == StmtKind::For && stmt.unroll == 0) stmt.unroll = factorFor(stmt);
  });
}

}  // namespace ndk::middle
