#include "compiler/schedule/cpu/places.h"

#include <algorithm>

#include "compiler/schedule/cpu/vectors.h"
#include "compiler/schedule/hoist_counter.h"
#include "compiler/schedule/loops.h"

namespace ndk::schedule {
namespace {

using namespace ir;

constexpr int kFlagsAtOnce = 8;

bool isCounter(const Stmt& stmt) { return stmt.kind == StmtKind::Atomic && stmt.acrossItems; }

/// False for the items that have nothing to do from `atomic` on.
Expr goesOn(const Stmt& atomic, const Block& tail) {
  const bool isOneBranch =
      tail.size() == 1 && tail[0].kind == StmtKind::If && tail[0].otherwise.empty();
  if (!isOneBranch || mentions(tail[0].operands[0], atomic.results[0]))
    return atomic.operands[0].context().boolean(true);
  return tail[0].operands[0] | ne(atomic.operands[0], 0);
}

/// What was decided from floats on the way to `amount`. Vector and scalar code may round
/// differently, so these are never computed twice.
std::vector<Expr> decisionsIn(Expr amount) {
  std::vector<Expr> decisions;
  ExprSet seen;
  forEachNode(amount, seen, [&](Expr node) {
    const auto rounds = [](Expr value) { return isFloat(partOf(value.type())); };
    if (!rounds(node) && !node.operands().empty() && rounds(node[0])) decisions.push_back(node);
  });
  return decisions;
}

/// Carries values from the first pass over the items to the last.
class Handover {
 public:
  Handover(Workspace& work, const CpuPlan& plan, Expr place)
      : work_(work), length_(plan.columns), place_(place) {}

  Expr carry(Expr value) {
    const Element cell{allocate(work_, arrays, "kept", value.type(), {length_}), {place_}};
    saves.push_back(makeStore(cell, value));
    return load(work_, restores, cell);
  }

  /// Carries the variables of `head` that `tail` uses.
  void carryVariables(const Block& head, const Block& tail) {
    ExprSet used;
    forEachStmt(tail, [&](const Stmt& stmt) {
      if (stmt.target) used.insert(stmt.target);
      forEachUse(stmt, [&](Expr use) { forEachNode(use, used, [](Expr) {}); });
    });
    for (const Stmt& stmt : head) {
      for (const Expr result : stmt.results) {
        if (!used.contains(result)) continue;
        const Expr value = carry(result);
        restores.push_back(makeLet(result, value));
      }
    }
  }

  Block arrays;
  Block saves;
  Block restores;

 private:
  Workspace& work_;
  int length_;
  Expr place_;
};

/// Turns the first `count` flags of `list`, after which it holds zeros, into the positions of those
/// that are set. Gives how many there are. It has no branch to mispredict, and loads each group of
/// flags ahead of the stores, whose places they decide.
Expr listFlagged(Workspace& work, ArrayId list, Expr count, Block& out) {
  const Expr listed = work.context.mutableVariable("listed", Type::Int64);
  const Expr group = work.newIndex("group");
  Block body, stores;
  Expr next = define(body, "next", listed);
  for (int k = 0; k < kFlagsAtOnce; ++k) {
    const Expr at = group * kFlagsAtOnce + k;
    stores.push_back(makeStore({list, {next}}, convert(at, Type::Int32)));
    next = next + convert(load(work, body, {list, {at}}), Type::Int64);
  }
  append(body, std::move(stores));
  body.push_back(makeAssign(listed, next));
  out.push_back(makeLet(listed, work.integer(0)));
  out.push_back(
      vectorLoop(group, work.integer(0), ceilDiv(count, kFlagsAtOnce), 0, std::move(body)));
  return listed;
}

}  // namespace

std::optional<CpuPlan> planCounter(Workspace& work, Nest& nest) {
  if (!work.assume.isInformed() || !contains(nest.body, StmtKind::Atomic)) return std::nullopt;
  if (nest.isChunked || contains(nest.body, StmtKind::For)) return std::nullopt;
  Nest hoisted = nest;
  const std::size_t remarks = work.remarks.size();
  hoistCounter(work, hoisted);
  work.remarks.resize(remarks);
  const auto atomic = std::ranges::find_if(hoisted.body, isCounter);
  if (atomic == hoisted.body.end() || atomic->results.empty() || atomic->operands[0].isMutable())
    return std::nullopt;
  work.remark(atomic->site, "the items of a task take their places together, with one atomic");
  // Each value that an item keeps takes room on the stack.
  const int items = atomic - hoisted.body.begin() < 16 ? 2048 : 256;
  CpuPlan plan{.kind = CpuPlan::Kind::Counting, .columns = items, .rows = 1};
  plan.obstacle = obstacleAcrossItems(work, {nest.axes, {hoisted.body.begin(), atomic}});
  plan.vectors = plan.obstacle.empty() ? 1 : 0;
  nest = std::move(hoisted);
  return plan;
}

Block runCountingTile(Workspace& work, const CpuPlan& plan, const Block& body,
                      const Span& columns) {
  Context& context = work.context;
  const auto atomic = std::ranges::find_if(body, isCounter);
  const Expr amount = atomic->operands[0], place = columns.index - columns.begin;
  Block head(body.begin(), atomic), tail(atomic + 1, body.end());
  const Expr isListed = convert(goesOn(*atomic, tail), Type::Int32);
  Handover handover(work, plan, place);
  ExprMap decided;
  for (const Expr decision : decisionsIn(amount)) decided[decision] = handover.carry(decision);
  const Expr ownAmount = handover.carry(amount);
  substitute(tail, decided);
  handover.carryVariables(head, tail);

  Block out = std::move(handover.arrays);
  const ArrayId list = allocate(work, out, "list", Type::Int32, {plan.columns});
  const Expr total = context.mutableVariable("total", amount.type());
  out.push_back(makeLet(total, context.integer(0, amount.type())));
  append(head, std::move(handover.saves));
  head.push_back(makeStore({list, {place}}, isListed));
  head.push_back(makeUpdate(total, Combine::Add, amount));
  head.back().reorder = true;
  append(out, freshCopy(context, {vectorLoop(columns.index, columns.begin, columns.end,
                                             plan.vectors, std::move(head))}));

  const Expr listed = listFlagged(work, list, columns.end - columns.begin, out);
  const Expr base = context.variable("base", amount.type()), entry = work.newIndex("entry");
  const Expr next = context.mutableVariable("next", amount.type());
  Block finish;
  const Expr item = load(work, finish, {list, {entry}});
  finish.push_back(makeLet(columns.index, columns.begin + convert(item, Type::Int64)));
  append(finish, std::move(handover.restores));
  finish.push_back(makeLet(atomic->results[0], next));
  finish.push_back(makeUpdate(next, Combine::Add, ownAmount));
  append(finish, std::move(tail));
  out.push_back(
      makeIf(lt(0, listed),
             {makeAtomic(base, elementOf(*atomic), Combine::Add, {total}), makeLet(next, base),
              vectorLoop(entry, work.integer(0), listed, 0, std::move(finish))}));
  return out;
}

}  // namespace ndk::schedule
