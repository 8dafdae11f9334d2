#include "compiler/transform/check_last_item.h"

#include "compiler/variant/host_variables.h"

namespace ndk::middle {

using namespace ir;

std::vector<Stage> checkLastItem(Workspace& work, Stage stage) {
  const auto varies = [](const Dimension& axis) { return usesHostVariable(axis.extent); };
  if (work.request.hostVariables == nullptr || std::ranges::none_of(stage.axes, varies))
    return {std::move(stage)};
  ExprMap last;
  Expr exists = work.context.boolean(true), fails = ~exists;
  for (const auto& [index, extent] : stage.axes) {
    last[index] = extent - 1;
    exists = exists & lt(0, extent);
  }
  Stage checks{.role = Role::Tail};
  for (const Stmt& stmt : stage.body) {
    if (stmt.kind != StmtKind::Assert) continue;
    Block check{stmt};
    substitute(check, last);
    if (!isSizeExpr(check[0].operands[0]) || !std::ranges::all_of(check[0].indices, isSizeExpr))
      continue;
    fails = fails | ~check[0].operands[0];
    append(checks.body, std::move(check));
  }
  if (checks.body.empty()) return {std::move(stage)};
  checks.when = exists & fails;
  return {std::move(checks), std::move(stage)};
}

}  // namespace ndk::middle
