#include "compiler/lower/gpu/group_scan.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <span>

#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The sum of `value` over this thread and those before it in its warp.
Expr scanWarp(Workspace& work, Expr value, Block& out) {
  const Expr lane = work.context.threadIndex() & (kWarp - 1);
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const Expr other = work.context.variable("other", value.type());
    out.push_back(makeShuffle(other, value, (lane - distance) & (kWarp - 1)));
    value = define(out, "scan", select(le(distance, lane), value + other, value));
  }
  return value;
}

/// Reserves `amount` places for this thread, and gives the first.
Expr reserve(Workspace& work, const GpuSchedule& schedule, const ThreadMap& map, const Stmt& atomic,
             Expr amount, Block& out) {
  const int warps = schedule.threads() / kWarp;
  const ArrayId totals =
      work.addArray("totals", amount.type(), Space::Shared, {work.integer(warps)});
  const Expr scanned = scanWarp(work, amount, out), warp = map.thread() / kWarp;
  out.push_back(
      makeIf(eq(map.thread() % kWarp, kWarp - 1), {makeStore({totals, {warp}}, scanned)}));
  out.push_back(makeBarrier());
  Block leader;
  std::vector<Expr> starts{work.context.integer(0, amount.type())};
  for (int k = 0; k < warps; ++k)
    starts.push_back(starts.back() + load(work, leader, {totals, {work.integer(k)}}));
  const Expr base = work.context.variable("base", amount.type());
  leader.push_back(makeAtomic(base, elementOf(atomic), Combine::Add, {starts.back()}));
  for (int k = 0; k < warps; ++k)
    leader.push_back(makeStore({totals, {work.integer(k)}}, base + starts[k]));
  out.push_back(makeIf(eq(map.thread(), 0), std::move(leader)));
  out.push_back(makeBarrier());
  return load(work, out, {totals, {warp}}) + scanned - amount;
}

/// What a thread's items take from the counter: in all, and before each of them.
struct Shares {
  Expr total;
  std::vector<Expr> before;
  ExprMap conditions;  ///< Cheaper ways to say whether an item takes any.
};

Shares sumShares(std::span<const Stmt> atomics, Block& out) {
  const Expr first = atomics[0].operands[0];
  Shares shares{first.context().integer(0, first.type())};
  for (const Stmt& atomic : atomics) {
    shares.before.push_back(shares.total);
    shares.total = define(out, "amount", shares.total + atomic.operands[0]);
  }
  return shares;
}

/// Where each item takes one place or none, a word of bits is all that must outlast the scan.
std::optional<Shares> packShares(Workspace& work, std::span<const Stmt> atomics, Block& out) {
  const auto takesOneOrNone = [](const Stmt& atomic) {
    const Expr amount = atomic.operands[0];
    return amount.op() == Op::Select && amount[1].is(1) && amount[2].is(0) && !amount.isMutable();
  };
  if (atomics.size() > 32 || !std::ranges::all_of(atomics, takesOneOrNone)) return std::nullopt;
  const auto word = [&](std::int64_t bits) { return work.context.integer(bits, Type::UInt32); };
  Expr packed = word(0);
  for (std::size_t k = 0; k < atomics.size(); ++k) {
    packed = packed | select(atomics[k].operands[0][0], word(std::int64_t{1} << k), word(0));
  }
  // Through a shuffle with itself, or the optimiser would go back to a register for each condition.
  const Expr bits = work.context.variable("takers", Type::UInt32);
  out.push_back(makeShuffle(bits, packed, work.context.threadIndex() & (kWarp - 1)));
  const auto count = [&](Expr some) {
    return convert(math(MathFunction::Popcount, std::array{some}), atomics[0].operands[0].type());
  };
  Shares shares{count(bits)};
  for (std::size_t k = 0; k < atomics.size(); ++k) {
    shares.before.push_back(count(bits & ((std::int64_t{1} << k) - 1)));
    shares.conditions[atomics[k].operands[0][0]] = ne(bits & (std::int64_t{1} << k), 0);
  }
  return shares;
}

/// True if `index` is one of `places`, converted to types that hold any `int32` that is not
/// negative.
bool isPlace(Expr index, const ExprSet& places) {
  while (index.op() == Op::Convert && isInteger(index.type()) && sizeOf(index.type()) >= 4)
    index = index[0];
  return places.contains(index);
}

/// Gives `rest` a copy without the range tests of `places`, which lie from `start` to `count` after
/// it, for the threads whose places are all in range.
Block testPlacesOnce(Workspace& work, Block rest, const ExprSet& places, Expr start,
                     std::int64_t count) {
  const Expr yes = work.context.boolean(true), first = convert(start, Type::Int64);
  Expr allInside = yes;
  ExprSet limits;
  Rewriter dropTests([&](Expr node) {
    if (node.op() == Op::Le && node[0].is(0) && isPlace(node[1], places)) return yes;
    const bool isUpperTest = node.op() == Op::Lt && node[1].type() == Type::Int64 &&
                             node[1].isLaunchInvariant() && isPlace(node[0], places);
    if (!isUpperTest) return node;
    if (limits.insert(node[1]).second) allInside = allInside & lt(first + count, node[1]);
    return yes;
  });
  Block untested = freshCopy(work.context, rest);
  mapUses(untested, std::ref(dropTests));
  if (limits.empty()) return rest;
  const Expr isSmall = le(0, first) & lt(first, kNarrowLimit * 2);
  return {makeIf(isSmall & allInside, std::move(untested), std::move(rest))};
}

}  // namespace

void scanCounter(Workspace& work, const GpuSchedule& schedule, const ThreadMap& map, Block& body) {
  const auto isScan = [](const Stmt& stmt) { return stmt.kind == StmtKind::GroupScan; };
  const auto first = std::ranges::find_if(body, isScan);
  const auto last = std::find_if_not(first, body.end(), isScan);
  if (first == last) return;
  Block out(body.begin(), first);
  const std::span<const Stmt> atomics(first, last);
  std::optional<Shares> shares = packShares(work, atomics, out);
  const bool takesOneEach = shares.has_value();
  if (!shares) shares = sumShares(atomics, out);
  const Expr start = define(out, "start", reserve(work, schedule, map, *first, shares->total, out));
  ExprSet places;
  for (std::size_t k = 0; k < atomics.size(); ++k) {
    for (const Expr result : atomics[k].results) {
      out.push_back(makeLet(result, start + shares->before[k]));
      places.insert(result);
    }
  }
  Block rest(last, body.end());
  substitute(rest, shares->conditions);
  if (takesOneEach)
    rest = testPlacesOnce(work, std::move(rest), places, start, std::ssize(atomics));
  append(out, std::move(rest));
  body = std::move(out);
}

}  // namespace ndk::middle
