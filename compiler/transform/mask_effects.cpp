#include "compiler/transform/mask_effects.h"

#include <set>

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/transform/jam.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool involvesOtherThreads(const Stmt& stmt) {
  return stmt.kind == StmtKind::Barrier || stmt.kind == StmtKind::Shuffle ||
         stmt.kind == StmtKind::GroupReduce || stmt.kind == StmtKind::GroupScan ||
         stmt.kind == StmtKind::CooperativeCopy;
}

class Masker {
 public:
  Masker(const Workspace& work, Expr active, ExprSet stale)
      : work_(work), active_(active), stale_(std::move(stale)) {}

  void mask(Block& block) const {
    for (Stmt& stmt : block) mask(stmt);
  }

 private:
  void mask(Stmt& stmt) const {
    const bool isCompound = stmt.kind == StmtKind::For || stmt.kind == StmtKind::If;
    const bool mayRun = mayRunUnmasked(work_, stmt) && !hasStaleBounds(stmt);
    if (stmt.kind == StmtKind::Assert) {
      stmt.operands[0] = stmt.operands[0] | ~active_;
    } else if (stmt.kind == StmtKind::GroupScan) {
      stmt.operands[0] = orZero(stmt.operands[0]);
    } else if (stmt.kind == StmtKind::Load) {
      maskUncheckedIndices(stmt);
    } else if (isConditionalStore(stmt)) {
      stmt.operands[0] = stmt.operands[0] & active_;
    } else if (isCompound && mayRun) {
      mask(stmt.body);
      mask(stmt.otherwise);
    } else if (stmt.kind != StmtKind::CooperativeCopy && (hasEffects(stmt) || !mayRun)) {
      stmt = makeIf(active_, {std::move(stmt)});
    }
  }

  bool hasStaleBounds(const Stmt& loop) const {
    return isRagged(loop) && stale_.contains(loop.results[0]) &&
           !anyStmt(loop, involvesOtherThreads);
  }

  void maskUncheckedIndices(Stmt& load) const {
    if (load.site == SiteId::None || !mentionsAny(load.indices, stale_)) return;
    if (std::ranges::count(work_.facts[load.site].indices, safety::Settlement::Unchecked,
                           &safety::IndexFacts::settlement) == 0)
      return;
    for (Expr& index : load.indices) index = orZero(index);
  }

  Expr orZero(Expr value) const {
    return select(active_, value, value.context().integer(0, value.type()));
  }

  const Workspace& work_;
  Expr active_;
  ExprSet stale_;
};

}  // namespace

ExprSet staleIn(const Workspace& work, const Block& item) {
  const std::set<ArrayId> written = arraysWritten(item);
  ExprSet loaded;
  forEachStmt(item, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Load) return;
    const Space space = work[stmt.array].space;
    if (space == Space::Local || (space != Space::Shared && written.contains(stmt.array)))
      loaded.insert(stmt.results.begin(), stmt.results.end());
  });
  return affectedBy(item, std::move(loaded));
}

void maskEffects(const Workspace& work, Block& block, Expr active, ExprSet stale) {
  if (active.is(1)) return;
  stale.merge(staleIn(work, block));
  Masker(work, active, affectedBy(block, std::move(stale))).mask(block);
}

}  // namespace ndk::middle
