#include "compiler/derivative/plain_products.h"

#include <algorithm>
#include <utility>

#include "compiler/derivative/tapes.h"
#include "compiler/derivative/terms.h"
#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

/// Removes the guards from the long loops of `item`, and tells whether there were any.
bool removeGuards(const Draft& draft, Block& item) {
  bool hasRemoved = false;
  Rewriter unguarded([&](Expr node) {
    // No primal value depends on a linear one, so only a guard tests one.
    const bool isGuard = node.op() == Op::Select && mentionsAny(node[0], draft.linearVariables);
    hasRemoved |= isGuard;
    return isGuard ? node[2] : node;
  });
  for (Stmt& stmt : item) {
    if (isLongLoop(stmt)) mapUses(stmt.body, std::ref(unguarded));
  }
  return hasRemoved;
}

/// True if all that `item` does is its last statement, which adds a real variable to an adjoint.
bool isOneSum(const Draft& draft, const Block& item) {
  return !item.empty() && item.back().kind == StmtKind::Accumulate && draft.isLinear(item.back()) &&
         isFloat(item.back().operands[0].type()) && item.back().operands[0].op() == Op::Variable &&
         !mentionsAny(item.back().indices, declaredIn(item)) &&
         outerArraysWritten({item.begin(), item.end() - 1}).empty();
}

void tryPlainProduct(Draft& draft, Stmt& nest, Block& before) {
  const Loops axes = draft.kernel.axesFrom(nest);
  Block& item = itemOf(draft.kernel, nest);
  std::vector<Expr> shape, slot;
  for (const Stmt* axis : axes) {
    if (!shape.emplace_back(mostTripsOf(*axis, axes))) return;
    slot.push_back(iterationOf(*axis));
  }
  Stmt first = nest;
  Block& plain = itemOf(draft.kernel, first);
  if (axes.size() < 2 || !isOneSum(draft, item) || !removeGuards(draft, plain)) return;
  Stmt addition = std::move(item.back());
  const Expr total = addition.operands[0];
  const ArrayId sums = draft.addLocal("plain", total.type(), shape);
  plain.back() = makeStore(draft.element(sums, slot, nest.site), total);
  before.emplace_back(makeAllocate(sums)).isZeroed = false;
  before.push_back(std::move(first));

  Block again = std::exchange(item, {});
  const Expr sum = draft.load(draft.element(sums, slot, nest.site), item);
  addition.operands[0] = draft.defineMutable("total", sum, item);
  again.back() = makeAssign(addition.operands[0], total);
  item.push_back(makeIf(ne(sum, sum), std::move(again)));
  item.push_back(std::move(addition));
}

void visit(Draft& draft, Block& block) {
  for (Stmt& stmt : std::exchange(block, {})) {
    if (draft.isNest(stmt)) {
      tryPlainProduct(draft, stmt, block);
    } else {
      visit(draft, stmt.body);
      visit(draft, stmt.otherwise);
    }
    block.push_back(std::move(stmt));
  }
}

}  // namespace

void tryPlainProducts(Draft& draft) {
  if (draft.isLastDerivative) visit(draft, draft.kernel.body);
}

}  // namespace ndk::derivative
