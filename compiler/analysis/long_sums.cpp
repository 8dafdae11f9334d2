#include "compiler/analysis/long_sums.h"

#include <algorithm>

#include "compiler/analysis/term_counts.h"

namespace ndk::middle {

using namespace ir;

bool drifts(const LocalSum& sum) {
  return sum.combine == Combine::Add && partOf(sum.old.type()) == Type::Float32;
}

std::vector<LocalSum> variableSums(const Workspace& work, const Stmt& loop) {
  std::vector<LocalSum> sums = localSumsIn(loop, work.arrays);
  ExprSet excluded;
  for (const LocalSum& sum : sums) {
    if (!drifts(sum) || !sum.update->target) excluded.insert(sum.old);
  }
  std::erase_if(sums, [&](const LocalSum& sum) { return excluded.contains(sum.old); });
  return sums;
}

bool hasLongSums(Workspace& work, const Stage& stage,
                 const std::function<int(const Stmt&)>& threadsOf) {
  if (work.request.kernel.attributes.strict) return false;
  TermCounts counts(work, stage);
  return anyStmt(stage.body, [&](const Stmt& loop) {
    if (!loop.isLoop()) return false;
    const std::vector<LocalSum> sums = variableSums(work, loop);
    ExprMap terms;
    for (const LocalSum& sum : sums) {
      Expr& count = terms.try_emplace(sum.old, work.integer(0)).first->second;
      count = boundOfSum(count, counts.within(*sum.update, &loop));
    }
    const bool isLong = std::ranges::any_of(sums, [&](const LocalSum& sum) {
      const Expr count = terms[sum.old];
      return !count || !work.assume.requireOrWish(isShortSum(work, count / threadsOf(loop)));
    });
    if (isLong) work.remark({Remark::BlockedSum, loop.site});
    return isLong;
  });
}

}  // namespace ndk::middle
