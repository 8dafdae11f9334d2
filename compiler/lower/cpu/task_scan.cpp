#include "compiler/lower/cpu/task_scan.h"

#include <algorithm>
#include <array>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/plan/cpu/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr int kFlagsInWord = 64;

/// If no item takes more places than this, the 32-bit total of a task cannot wrap to 0.
constexpr std::int64_t kMostPlaces = 1 << 16;
static_assert(kMostPlaces * kCountingItemsPerTask < std::int64_t{1} << 31);

/// The condition of `tail`, if it is one branch with no other side. Otherwise null.
Expr conditionOf(const Block& tail) {
  const bool isOneBranch =
      tail.size() == 1 && tail[0].kind == StmtKind::If && tail[0].otherwise.empty();
  return isOneBranch ? tail[0].operands[0] : Expr();
}

/// If the items that do nothing from `atomic` on are just those that take no places, and the others
/// all take the same number: the condition that tells them apart. Otherwise null.
Expr soleCondition(const Stmt& atomic, const Block& tail) {
  const Expr amount = atomic.operands[0];
  const bool isAllOrNone = amount.op() == Op::Select && amount[1].integer() > 0 &&
                           amount[1].integer() <= kMostPlaces && amount[2].is(0);
  return isAllOrNone && conditionOf(tail) == amount[0] ? amount[0] : Expr();
}

/// False for the items that have nothing to do from `atomic` on.
Expr goesOn(const Stmt& atomic, const Block& tail) {
  const Expr condition = conditionOf(tail);
  if (!condition || mentions(condition, atomic.results[0]))
    return atomic.operands[0].context().boolean(true);
  return condition | ne(atomic.operands[0], 0);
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
  Handover(Workspace& work, const CpuSchedule& schedule, Expr place)
      : work_(work), length_(schedule.columns), place_(place) {}

  Expr carry(Expr value) {
    const Element cell{allocateLocal(work_, arrays, "kept", value.type(), {length_}), {place_}};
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

/// Allocates a flag for each of `columns`, and clears those that follow them in the last word.
ArrayId allocateFlags(Workspace& work, Block& out, const CpuSchedule& schedule,
                      const Span& columns) {
  const ArrayId flags = allocateLocal(work, out, "flags", Type::UInt32, {schedule.columns});
  const Expr length = columns.end - columns.begin, spare = work.newIndex("spare");
  out.push_back(loopOver({spare, length, ceilDiv(length, kFlagsInWord) * kFlagsInWord}, 0,
                         {makeStore({flags, {spare}}, work.context.integer(0, Type::UInt32))}));
  return flags;
}

/// Runs `body` for each of `columns` whose element of `flags` is not 0, in order. It packs them
/// into words and visits their set bits, so that few branches are mispredicted.
Stmt forEachFlagged(Workspace& work, ArrayId flags, const Span& columns, Block body) {
  Context& context = work.context;
  const Expr group = work.newIndex("group"), bit = work.newIndex("bit");
  const Expr word = context.mutableVariable("word", Type::UInt64);
  Block pack;
  const Expr flag = load(work, pack, {flags, {group * kFlagsInWord + bit}});
  pack.push_back(makeUpdate(
      word, Combine::Or, binary(Op::Shl, convert(flag, Type::UInt64), convert(bit, Type::UInt64))));

  const Expr lowest = convert(math(MathFunction::Ctz, std::array{word}), Type::Int64);
  body.insert(body.begin(), {makeLet(columns.index, columns.begin + group * kFlagsInWord + lowest),
                             makeAssign(word, word & (word - 1))});
  const Expr count = convert(math(MathFunction::Popcount, std::array{word}), Type::Int64);
  Stmt visit = loopOver({work.newIndex("entry"), work.integer(0), count}, 0, std::move(body));
  visit.unroll = 1;
  return loopOver({group, work.integer(0), ceilDiv(columns.end - columns.begin, kFlagsInWord)}, 0,
                  {makeLet(word, context.integer(0, Type::UInt64)),
                   loopOver({bit, work.integer(0), work.integer(kFlagsInWord)},
                            kFlagsInWord / kTypicalLanes, std::move(pack)),
                   std::move(visit)});
}

}  // namespace

Block runCountingTile(Workspace& work, const CpuSchedule& schedule, const Block& item,
                      const Span& columns) {
  Context& context = work.context;
  const auto atomic = std::ranges::find(item, StmtKind::GroupScan, &Stmt::kind);
  const Expr amount = atomic->operands[0], place = columns.index - columns.begin;
  Block head(item.begin(), atomic), tail(atomic + 1, item.end());
  const Expr sole = soleCondition(*atomic, tail);
  const Expr isFlagged = convert(sole ? sole : goesOn(*atomic, tail), Type::UInt32);
  Handover handover(work, schedule, place);
  ExprMap decided;
  if (sole) decided[sole] = context.boolean(true);
  for (const Expr decision : decisionsIn(amount)) {
    if (decision != sole) decided[decision] = handover.carry(decision);
  }
  const Expr ownAmount = sole ? amount[1] : handover.carry(amount);
  substitute(tail, decided);
  handover.carryVariables(head, tail);

  Block out = std::move(handover.arrays);
  const ArrayId flags = allocateFlags(work, out, schedule, columns);
  const Expr total = context.mutableVariable("total", amount.type());
  out.push_back(makeLet(total, context.integer(0, amount.type())));
  append(head, std::move(handover.saves));
  head.push_back(makeStore({flags, {place}}, isFlagged));
  head.push_back(makeUpdate(total, Combine::Add, amount));
  head.back().reorder = true;
  append(out, freshCopy(context, {loopOver(columns, schedule.vectors, std::move(head))}));

  const Expr base = context.variable("base", amount.type());
  const Expr next = context.mutableVariable("next", amount.type());
  Block finish = std::move(handover.restores);
  finish.push_back(makeLet(atomic->results[0], next));
  finish.push_back(makeUpdate(next, Combine::Add, ownAmount));
  append(finish, std::move(tail));
  out.push_back(
      makeIf(sole ? ne(total, 0) : context.boolean(true),
             {makeAtomic(base, elementOf(*atomic), Combine::Add, {total}), makeLet(next, base),
              forEachFlagged(work, flags, columns, std::move(finish))}));
  return out;
}

}  // namespace ndk::middle
