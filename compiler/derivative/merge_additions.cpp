#include "compiler/derivative/merge_additions.h"

#include <utility>

#include "compiler/ir/algebra.h"

namespace ndk::derivative {
namespace {

using namespace ir;

class Merger {
 public:
  explicit Merger(Draft& draft) : draft_(draft), algebra_(draft.context()) {}

  void run(Block& block) {
    for (Stmt& stmt : std::exchange(block, {})) {
      run(stmt.body);
      run(stmt.otherwise);
      if (stmt.kind == StmtKind::Accumulate && draft_.isLinear(stmt)) absorbEarlier(stmt, block);
      block.push_back(std::move(stmt));
    }
  }

 private:
  std::vector<Boundary> modesOf(const Stmt& access) const {
    return draft_[access.site].modes.value_or(Modes()).boundary;
  }

  bool areApart(const Stmt& a, const Stmt& b) {
    for (std::size_t dim = 0; dim < a.indices.size(); ++dim) {
      if (algebra_.distance(a.indices[dim], b.indices[dim]).value_or(0) != 0)
        return modesOf(a).empty() && modesOf(b).empty();
    }
    return false;
  }

  void absorbEarlier(Stmt& addition, Block& block) {
    bool mayHaveBeenAddedTo = false;
    for (auto earlier = block.end(); earlier != block.begin();) {
      --earlier;
      const auto isOfArray = [&](const Stmt& stmt) { return stmt.array == addition.array; };
      if (!anyStmt(*earlier, isOfArray) || (earlier->isAccess() && areApart(*earlier, addition)))
        continue;
      if (!earlier->isWrite()) return;
      const bool isStore = earlier->kind == StmtKind::Store;
      if (earlier->indices == addition.indices && modesOf(*earlier) == modesOf(addition) &&
          !earlier->operands[0].isMutable() && !(isStore && mayHaveBeenAddedTo)) {
        const Expr old = earlier->operands[0];
        if (old != draft_.context().integer(0, old.type()))
          addition.operands[0] = old + addition.operands[0];
        addition.kind = earlier->kind;
        block.erase(earlier);
        return;
      }
      if (isStore) return;
      mayHaveBeenAddedTo = true;
    }
  }

  Draft& draft_;
  Algebra algebra_;
};

}  // namespace

void mergeAdditions(Draft& draft) { Merger(draft).run(draft.kernel.body); }

}  // namespace ndk::derivative
