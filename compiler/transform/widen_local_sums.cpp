#include "compiler/transform/widen_local_sums.h"

#include <optional>

#include "compiler/analysis/long_sums.h"
#include "compiler/analysis/term_counts.h"
#include "compiler/ir/local_sums.h"
#include "compiler/plan/long_sums.h"

namespace ndk::middle {

using namespace ir;

void widenLongLocalArrays(Workspace& work, Stage& stage) {
  const auto allocates = [](const Stmt& stmt) { return stmt.kind == StmtKind::Allocate; };
  if (work.attributes.strict || !anyStmt(stage.body, allocates)) return;
  TermCounts counts(work, stage);
  widenLocalSums(work.context, work.arrays, stage.body, [&](const Stmt& loop, const LocalSum& sum) {
    const bool isLong = !loop.isOfProduct && isLongArraySum(work, counts, loop, sum);
    if (isLong) work.remark({Remark::WideLocalSum, sum.update->site});
    return isLong ? std::optional(doublePrecisionOf(sum.old.type())) : std::nullopt;
  });
}

void widenSumsThrough(Workspace& work, std::vector<Array>& arrays, Stage& stage,
                      const SumTest& isChosen) {
  std::optional<TermCounts> counts;
  const auto widening = [&](const Stmt& loop, const LocalSum& sum) -> std::optional<Type> {
    if (!drifts(sum) || work.request.kernel.attributesAt(loop.site).strict) return std::nullopt;
    if (!counts) counts.emplace(work, stage);
    const Expr terms = counts->through(
        *sum.update, loop, [&](const Stmt& inner) { return isChosen(inner, *sum.update); });
    if (work.assume.requireOrWish(isShortSum(work, terms))) return std::nullopt;
    work.remark({Remark::WideLocalSum, sum.update->target ? loop.site : sum.update->site});
    const Type narrow = sum.old.type();
    return doublePrecisionOf(narrow);
  };
  widenLocalSums(work.context, arrays, stage.body, widening);
}

}  // namespace ndk::middle
