#include "compiler/ir/simplify.h"

#include <algorithm>

#include "compiler/ir/traverse.h"

namespace ndk::ir {
namespace {

class DeadCodeRemover {
 public:
  explicit DeadCodeRemover(bool keepLoads) : keepLoads_(keepLoads) {}

  void run(Block& block) {
    // Only a loop lets a later statement feed an earlier one, so this soon settles.
    std::size_t before = 0;
    do {
      before = live_.size();
      mark(block);
    } while (live_.size() != before);
    sweep(block);
  }

 private:
  bool mark(const Block& block) {
    bool any = false;
    for (std::size_t i = block.size(); i-- > 0;) {
      const Stmt& stmt = block[i];
      const bool inBody = mark(stmt.body), inOtherwise = mark(stmt.otherwise);
      if (!inBody && !inOtherwise && !isNeeded(stmt)) continue;
      any = true;
      if (!live_.insert(&stmt).second) continue;
      forEachUse(stmt, [&](Expr use) { forEachNode(use, needed_, [](Expr) {}); });
    }
    return any;
  }

  bool isNeeded(const Stmt& stmt) const {
    switch (stmt.kind) {
      case StmtKind::Assign: return needed_.contains(stmt.target);
      case StmtKind::Load: return keepLoads_ || isResultUsed(stmt);
      case StmtKind::Let:
      case StmtKind::Shuffle: return isResultUsed(stmt);
      case StmtKind::If:
      case StmtKind::For:
      case StmtKind::Scope: return false;
      default: return true;
    }
  }

  bool isResultUsed(const Stmt& stmt) const {
    return std::ranges::any_of(stmt.results, [&](Expr result) { return needed_.contains(result); });
  }

  void sweep(Block& block) {
    Block out;
    for (Stmt& stmt : block) {
      if (!live_.contains(&stmt)) continue;
      sweep(stmt.body);
      sweep(stmt.otherwise);
      if (stmt.kind == StmtKind::Atomic && !keepLoads_ && !isResultUsed(stmt)) stmt.results.clear();
      out.push_back(std::move(stmt));
    }
    block = std::move(out);
  }

  bool keepLoads_;
  ExprSet needed_;
  std::unordered_set<const Stmt*> live_;
};

}  // namespace

void removeDeadCode(Block& block) { DeadCodeRemover(false).run(block); }

void normalise(Kernel& kernel) {
  // Folding a condition can put an exit at the end of its scope, and the reverse.
  for (int round = 0; round < 2; ++round) {
    structureExits(kernel.body);
    propagateValues(*kernel.context, kernel.body);
    DeadCodeRemover(true).run(kernel.body);
  }
}

}  // namespace ndk::ir
