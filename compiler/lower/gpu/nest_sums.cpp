#include "compiler/lower/gpu/nest_sums.h"

#include "compiler/analysis/loops.h"
#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Gives the result over the block, which only `byFirst` can use.
Expr gather(Workspace& work, Expr variable, Combine combine, Expr thread, int threads, Block& out,
            Block& byFirst) {
  Expr value = define(out, variable.name(), variable);
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const Expr other = work.context.variable("other", value.type());
    out.push_back(makeShuffle(other, value, (work.context.threadIndex() & (kWarp - 1)) ^ distance));
    value = define(out, value.name(), combined(combine, value, other));
  }
  if (threads == kWarp) return value;
  const int warps = threads / kWarp;
  const ArrayId parts = work.addArray("sums", value.type(), Space::Shared, {work.integer(warps)});
  const Stmt store = makeStore({parts, {thread / kWarp}}, value);
  out.push_back(makeGroup(work.context, {makeIf(eq(thread % kWarp, 0), {store})}));
  for (int warp = 1; warp < warps; ++warp) {
    const Expr part = load(work, byFirst, {parts, {work.integer(warp)}});
    value = define(byFirst, value.name(), combined(combine, value, part));
  }
  return value;
}

}  // namespace

NestSums::NestSums(Workspace& work, Block& nest, const std::set<ArrayId>& arrays) {
  expandStmts(nest, [&](Stmt stmt, Block& out) {
    if (stmt.kind != StmtKind::Accumulate || !arrays.contains(stmt.array))
      return out.push_back(std::move(stmt));
    work.remark({Remark::ReductionTree, stmt.site});
    const Sum& sum = sumFor(work, stmt);
    out.push_back(makeUpdate(sum.value, stmt.combine, stmt.operands[0]));
    if (sum.isUsed) out.push_back(makeAssign(sum.isUsed, work.context.boolean(true)));
  });
}

const NestSums::Sum& NestSums::sumFor(Workspace& work, const Stmt& update) {
  for (Sum& sum : sums_) {
    if (sum.update.array != update.array || sum.update.indices != update.indices) continue;
    sum.update.contends |= update.contends;
    return sum;
  }
  const Array& array = work[update.array];
  const Type type = update.operands[0].type();
  Sum& sum = sums_.emplace_back(Sum{update, work.context.mutableVariable(array.name, type)});
  start.push_back(makeLet(sum.value, identityOf(work.context, update.combine, type)));
  if (array.space == Space::Local && array.shape.empty()) return sum;
  sum.isUsed = work.context.mutableVariable("used", Type::Bool);
  start.push_back(makeLet(sum.isUsed, work.context.boolean(false)));
  return sum;
}

Block NestSums::combine(Workspace& work, Expr thread, int threads, Block& out) const {
  Block byFirst;
  for (const Sum& sum : sums_) {
    Stmt update = sum.update;
    update.operands = {gather(work, sum.value, update.combine, thread, threads, out, byFirst)};
    if (sum.isUsed) {
      const Expr isUsed = gather(work, sum.isUsed, Combine::Or, thread, threads, out, byFirst);
      update = makeIf(isUsed, {std::move(update)});
    }
    byFirst.push_back(std::move(update));
  }
  return byFirst;
}

}  // namespace ndk::middle
