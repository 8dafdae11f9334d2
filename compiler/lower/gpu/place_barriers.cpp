#include "compiler/lower/gpu/place_barriers.h"

#include <map>

#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The arrays that some code uses, each with whether it is written.
using Uses = std::map<ArrayId, bool>;

void merge(Uses& uses, const Uses& more) {
  for (const auto& [array, isWritten] : more) uses[array] |= isWritten;
}

Uses usesOf(const Stmt& code) {
  Uses uses;
  std::vector<ArrayId> own;
  anyStmt(code, [&](const Stmt& stmt) {
    if (stmt.isAccess()) uses[stmt.array] |= stmt.isWrite();
    // Lines are printed in order too.
    if (stmt.kind == StmtKind::Print) uses[ArrayId::None] = true;
    if (stmt.kind == StmtKind::Allocate) own.push_back(stmt.array);
    return false;
  });
  for (const ArrayId array : own) uses.erase(array);
  return uses;
}

bool conflict(const Uses& earlier, const Uses& later) {
  return std::ranges::any_of(later, [&](const auto& use) {
    const auto found = earlier.find(use.first);
    return found != earlier.end() && (found->second || use.second);
  });
}

class BarrierPlacer {
 public:
  /// `pending` is what threads may have done since the last barrier. Gives the same for the end.
  Uses run(Block& block, Uses pending) {
    Block out;
    for (Stmt& stmt : block) {
      if (!isGroup(stmt) && anyStmt(stmt, isGroup)) {
        pending = runInside(stmt, pending);
      } else {
        const Uses uses = usesOf(stmt);
        separate(pending, uses, out);
        merge(pending, uses);
        for (const int label : exitsFrom(stmt)) merge(atExits_[label], pending);
      }
      out.push_back(std::move(stmt));
    }
    block = std::move(out);
    return pending;
  }

 private:
  static void separate(Uses& pending, const Uses& next, Block& out) {
    if (!conflict(pending, next)) return;
    out.push_back(makeBarrier());
    pending.clear();
  }

  Uses runInside(Stmt& stmt, const Uses& before) {
    Uses after = run(stmt.body, before);
    if (stmt.isLoop()) {
      separate(after, usesOf(stmt), stmt.body);
      // A jump out of a later iteration may follow what the one before left.
      for (const int label : exitsFrom(stmt)) merge(atExits_[label], after);
    }
    merge(after, stmt.kind == StmtKind::Scope ? atExits_[stmt.label] : run(stmt.otherwise, before));
    return after;
  }

  std::map<int, Uses> atExits_;
};

}  // namespace

void placeBarriers(Workspace&, Stage& stage) {
  if (stage.isCooperative) BarrierPlacer().run(stage.body, {});
}

}  // namespace ndk::middle
