#include "compiler/transform/widen_local_sums.h"

#include <optional>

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

}  // namespace ndk::middle
