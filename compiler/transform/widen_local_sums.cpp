#include "compiler/transform/widen_local_sums.h"

#include <optional>

#include "compiler/analysis/long_sums.h"
#include "compiler/analysis/term_counts.h"
#include "compiler/ir/local_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// How often `loop` may store to one element of `array`.
Expr storesIn(TermCounts& counts, const Stmt& loop, ArrayId array) {
  std::optional<Expr> total;
  forEachStmt(loop.body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Store || stmt.array != array) return;
    const Expr own = counts.within(stmt, &loop);
    total = total ? boundOfSum(*total, own) : own;
  });
  return total.value_or(Expr());
}

}  // namespace

void widenLongLocalArrays(Workspace& work, Stage& stage) {
  const auto allocates = [](const Stmt& stmt) { return stmt.kind == StmtKind::Allocate; };
  if (work.request.kernel.attributes.strict || !anyStmt(stage.body, allocates)) return;
  TermCounts counts(work, stage);
  widenLocalSums(work.context, work.arrays, stage.body, [&](const Stmt& loop, const LocalSum& sum) {
    const bool isLong =
        drifts(sum) && !sum.update->target &&
        !work.assume.requireOrWish(isShortSum(work, storesIn(counts, loop, sum.update->array)));
    if (isLong) work.remark({Remark::WideLocalSum, sum.update->site});
    return isLong ? std::optional(doublePrecisionOf(sum.old.type())) : std::nullopt;
  });
}

}  // namespace ndk::middle
