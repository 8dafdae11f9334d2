#include "compiler/ir/whole_arrays.h"

#include <algorithm>

namespace ndk::ir {

const Block* wholeArrayItem(const Kernel& kernel, const Stmt& nest) {
  if (kernel.nestOf(nest) == 0) return nullptr;
  const std::vector<const Stmt*> axes = kernel.axesFrom(nest);
  std::vector<Expr> indices, shape;
  for (const Stmt* axis : axes) {
    if (!axis->operands[0].is(0) || !axis->operands[2].is(1) ||
        (axis != axes.back() && axis->body.size() != 1))
      return nullptr;
    indices.push_back(axis->results[0]);
    shape.push_back(axis->operands[1]);
  }
  const auto isOwnElement = [&](const Stmt& stmt) {
    return stmt.isAccess() && stmt.indices == indices && kernel[stmt.array].shape == shape;
  };
  return std::ranges::all_of(axes.back()->body, isOwnElement) ? &axes.back()->body : nullptr;
}

std::optional<Stmt> asSwap(const Kernel& kernel, const Stmt& nest) {
  const Block* item = wholeArrayItem(kernel, nest);
  if (item == nullptr || item->size() != 4) return std::nullopt;
  const auto moves = [&](const Stmt& load, const Stmt& other) {
    return load.kind == StmtKind::Load &&
           std::ranges::any_of(std::span(*item).last(2), [&](const Stmt& store) {
             return store.kind == StmtKind::Store && store.array == other.array &&
                    store.operands == load.results;
           });
  };
  const Stmt &a = (*item)[0], &b = (*item)[1];
  if (a.array == b.array || !moves(a, b) || !moves(b, a)) return std::nullopt;
  return Stmt{.kind = StmtKind::Swap, .array = a.array, .otherArray = b.array};
}

}  // namespace ndk::ir
