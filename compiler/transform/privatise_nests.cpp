#include "compiler/transform/privatise_nests.h"

#include "compiler/ir/local_sums.h"
#include "compiler/ir/scalarise_locals.h"
#include "compiler/transform/expand_updates.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {

using namespace ir;

void privatiseNests(Workspace& work, Stage& stage) {
  if (work.facts.contending.empty() && work.request.kernel.callees.empty()) return;
  expandStmts(stage.body, [&](Stmt stmt, Block& out) {
    const bool isLocal =
        stmt.kind == StmtKind::Accumulate && work[stmt.array].space == Space::Local;
    isLocal ? expandOwnUpdate(work, stmt, out) : out.push_back(std::move(stmt));
  });
  scalariseLocals(work.context, work.arrays, stage.body);
  simplify(work, stage.body);
  gatherLocalSums(stage.body);
  widenLocalSums(work.context, work.arrays, stage.body, [](const Stmt& loop, const LocalSum& sum) {
    return loop.reorder && isHalf(sum.old.type()) ? std::optional(Type::Float32) : std::nullopt;
  });
  simplify(work, stage.body);
}

}  // namespace ndk::middle
