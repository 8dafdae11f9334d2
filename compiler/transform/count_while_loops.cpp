#include "compiler/transform/count_while_loops.h"

#include <optional>
#include <utility>

#include "compiler/plan/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A `while` that takes `variable` up to `end`, or down to it, by a constant `step`.
struct Count {
  Expr variable;
  Expr end;
  std::int64_t step = 0;
};

/// What `update` adds to its target, of which `current` is a copy; 0 unless that is a constant.
std::int64_t stepOf(const Stmt& update, Expr current) {
  const Expr value = update.operands[0];
  if (value.op() != Op::Add && value.op() != Op::Sub) return 0;
  if (value[0] != update.target && value[0] != current) return 0;
  const std::int64_t size = value[1].integer().value_or(0);
  if (size < -kLargestCountedStep || size > kLargestCountedStep) return 0;
  return value.op() == Op::Add ? size : -size;
}

/// The first value of `current` at which `stops` holds, if that compares it with a size.
Expr endOf(Workspace& work, Expr stops, Expr current, bool isUp) {
  if (stops.op() != Op::Le && stops.op() != Op::Lt) return {};
  const Expr tested = stops[isUp ? 1 : 0], bound = stops[isUp ? 0 : 1];
  if ((tested != current && tested != convert(current, Type::Int64)) || !isSizeExpr(bound))
    return {};
  // With this much room, neither the end nor the step past it can wrap.
  const Expr wide = convert(bound, Type::Int64);
  const auto most = static_cast<std::int64_t>(maxOf(current.type()) - 2 * kLargestCountedStep);
  if (!work.assume.require(le(-most, wide) & le(wide, most))) return {};
  return stops.op() == Op::Le ? wide : wide + (isUp ? 1 : -1);
}

/// Reads `loop { current = variable; if (stops) exit; ...; variable += step; }`.
std::optional<Count> asCount(Workspace& work, const Stmt& loop, int label) {
  if (loop.kind != StmtKind::Loop || loop.body.size() < 3) return std::nullopt;
  const Stmt &copy = loop.body[0], &test = loop.body[1], &update = loop.body.back();
  const Expr variable = update.target;
  if (!variable || (variable.type() != Type::Int32 && variable.type() != Type::Int64) ||
      copy.kind != StmtKind::Let || copy.operands[0] != variable || copy.results[0].isMutable() ||
      test.kind != StmtKind::If || test.body.size() != 1 || !test.otherwise.empty() ||
      test.body[0].kind != StmtKind::Exit || test.body[0].label != label) {
    return std::nullopt;
  }
  const bool isAssignedElsewhere = anyStmt(
      loop.body, [&](const Stmt& stmt) { return stmt.target == variable && &stmt != &update; });
  const std::int64_t step = stepOf(update, copy.results[0]);
  if (isAssignedElsewhere || step == 0) return std::nullopt;
  const Expr end = endOf(work, test.operands[0], copy.results[0], step > 0);
  return end ? std::optional(Count{variable, end, step}) : std::nullopt;
}

/// The update stays in the body, so that the variable has its last value after the loop.
void emitFor(Workspace& work, Stmt scope, const Count& count, Block& out) {
  const auto [variable, end, step] = count;
  const Expr index = work.newIndex(variable.name());
  Block body = std::move(scope.body[0].body);
  body.erase(body.begin() + 1);
  mapUses(body, [&](Expr use) {
    return substitute(use, {{count.variable, convert(index, count.variable.type())}});
  });
  const Expr begin = define(out, variable.name(), convert(variable, Type::Int64));
  Stmt loop = makeFor(index, begin, end, work.integer(step), std::move(body));
  loop.site = scope.body[0].site;
  loop.reorder = scope.body[0].reorder;
  const bool breaks = anyStmt(loop, [&](const Stmt& stmt) { return stmt.label == scope.label; });
  out.push_back(breaks ? makeScope(scope.label, {std::move(loop)}) : std::move(loop));
}

}  // namespace

void countWhileLoops(Workspace& work, Stage& stage) {
  expandStmts(stage.body, [&](Stmt scope, Block& out) {
    const std::optional<Count> count = scope.kind == StmtKind::Scope && scope.body.size() == 1
                                           ? asCount(work, scope.body[0], scope.label)
                                           : std::nullopt;
    if (count) return emitFor(work, std::move(scope), *count, out);
    out.push_back(std::move(scope));
  });
}

}  // namespace ndk::middle
