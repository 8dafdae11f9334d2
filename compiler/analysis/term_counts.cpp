#include "compiler/analysis/term_counts.h"

#include <algorithm>

#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A constant bound is dropped at this size, so that the product of two cannot wrap.
constexpr std::int64_t kHugeCount = std::int64_t{1} << 31;

Expr unlessHuge(Expr count) { return count && count.integer() >= kHugeCount ? Expr() : count; }

}  // namespace

TermCounts::TermCounts(Workspace& work, const Stage& stage) : work_(work), stage_(stage) {
  for (const Dimension& step : work.steps) ranges_[step.index] = {work.integer(0), step.extent};
  for (const Dimension& axis : stage.axes) ranges_[axis.index] = {work.integer(0), axis.extent};
  learn(stage.body, nullptr);
}

void TermCounts::learn(const Block& block, const Stmt* loop) {
  for (const Stmt& stmt : block) {
    if (loop != nullptr) loopAround_[&stmt] = loop;
    if (stmt.kind == StmtKind::For) ranges_[stmt.results[0]] = {stmt.operands[0], stmt.operands[1]};
    learn(stmt.body, stmt.isLoop() ? &stmt : loop);
    learn(stmt.otherwise, loop);
  }
}

Expr TermCounts::bound(Expr expr, bool isUpper) {
  if (isSizeExpr(expr)) return convert(expr, Type::Int64);
  ExprMap& known = bounds_.at(isUpper ? 1 : 0);
  if (const auto found = known.find(expr); found != known.end()) return found->second;
  Expr result;
  if (const auto range = ranges_.find(expr); range != ranges_.end()) {
    result = bound(isUpper ? range->second.second : range->second.first, isUpper);
  } else if (isIntegral(expr.type()) && sizeOf(expr.type()) <= 2) {
    // The range of any wider type would be a huge count.
    result = work_.integer(static_cast<int>(isUpper ? maxOf(expr.type()) : minOf(expr.type())));
  } else if (isInteger(expr.type())) {
    result = boundOfOperation(expr, isUpper);
    if (result && mayWrapPast(expr, isUpper)) result = {};
    if (!result && !isUpper && isUnsigned(expr.type())) result = work_.integer(0);
  }
  return known[expr] = result;
}

/// A value that leaves its type at one end comes back at the other. Signed arithmetic is taken not
/// to overflow.
bool TermCounts::mayWrapPast(Expr expr, bool isUpper) {
  const Type type = expr.type();
  if (expr.op() == Op::Convert) {
    const Type from = expr[0].type();
    if (isIntegral(from) && (isUpper ? minOf(from) >= minOf(type) : maxOf(from) <= maxOf(type)))
      return false;
  } else if (!isUnsigned(type)) {
    return false;
  }
  const Expr other = boundOfOperation(expr, !isUpper);
  if (!other) return true;
  const auto limit =
      static_cast<std::int64_t>(isUpper ? minOf(type) : std::min(maxOf(type), maxOf(Type::Int64)));
  return !work_.assume.require(isUpper ? le(limit, other) : le(other, limit));
}

Expr TermCounts::boundOfOperation(Expr expr, bool isUpper) {
  const auto both = [&](Op op, Expr a, Expr b) { return a && b ? binary(op, a, b) : Expr(); };
  const auto of = [&](std::size_t k) { return bound(expr[k], isUpper); };
  switch (expr.op()) {
    case Op::Convert: return of(0);
    case Op::Neg: return both(Op::Sub, work_.integer(0), bound(expr[0], !isUpper));
    case Op::Add: return both(Op::Add, of(0), of(1));
    case Op::Sub: return both(Op::Sub, of(0), bound(expr[1], !isUpper));
    case Op::Mul:
    case Op::Div: {
      const auto factor = expr[1].integer();
      return factor ? both(expr.op(), bound(expr[0], isUpper == (*factor >= 0)), of(1)) : Expr();
    }
    case Op::Min:
    case Op::Max: {
      const Expr a = of(0), b = of(1);
      const bool eitherServes = isUpper == (expr.op() == Op::Min);
      return eitherServes && (!a || !b) ? (a ? a : b) : both(expr.op(), a, b);
    }
    case Op::Select: return both(isUpper ? Op::Max : Op::Min, of(1), of(2));
    default: return {};
  }
}

Expr TermCounts::trips(const Stmt& loop) {
  if (loop.kind != StmtKind::For) return {};
  const Expr begin = loop.operands[0], end = loop.operands[1];
  if (begin.integer() && end.integer() && Wide{*end.integer()} - *begin.integer() >= kHugeCount)
    return {};
  const Expr most = unlessHuge(bound(work_.algebra.canonical(end - begin), true));
  return most && !isNaturalSize(most) ? max(most, 0) : most;
}

Expr TermCounts::iterations(const Stmt& stmt) {
  Expr most = work_.integer(1);
  for (const Block* block : {&stmt.body, &stmt.otherwise}) {
    for (const Stmt& inner : *block) {
      const Expr own = iterations(inner);
      if (!own) return {};
      most = max(most, own);
    }
  }
  return stmt.isLoop() ? boundOfProduct(most, trips(stmt)) : most;
}

std::vector<const Stmt*> TermCounts::loopsAround(const Stmt& stmt) const {
  std::vector<const Stmt*> loops;
  for (auto at = loopAround_.find(&stmt); at != loopAround_.end();
       at = loopAround_.find(at->second))
    loops.insert(loops.begin(), at->second);
  return loops;
}

const ExprSet& TermCounts::changingIn(const Stmt& loop) {
  const auto [entry, isNew] = changing_.try_emplace(&loop);
  if (isNew) entry->second = declaredIn(loop.body);
  return entry->second;
}

std::vector<const Stmt*> TermCounts::loopsRepeating(const Stmt& update, const Stmt* loop) {
  std::vector<const Stmt*> loops = loopsAround(update);
  if (loop != nullptr) loops.erase(loops.begin(), std::ranges::find(loops, loop));
  std::erase_if(loops, [&](const Stmt* around) {
    return around->kind != StmtKind::Loop && !update.indices.empty() &&
           areSeparate(work_, {&update}, around->results[0], changingIn(*around));
  });
  return loops;
}

Expr TermCounts::within(const Stmt& update, const Stmt* loop) {
  Expr count = work_.integer(1);
  for (const Stmt* around : loopsRepeating(update, loop))
    count = boundOfProduct(count, trips(*around));
  return count;
}

Expr TermCounts::through(const Stmt& update, const Stmt& loop, const LoopTest& isChosen) {
  const bool runsOn = std::ranges::any_of(loopsRepeating(update, &loop),
                                          [&](const Stmt* around) { return isChosen(*around); });
  return runsOn ? within(update, &loop) : work_.integer(0);
}

Expr TermCounts::across(const Stmt& update, std::span<const Dimension> dimensions) {
  const auto [entry, isNew] = changing_.try_emplace(nullptr);
  if (isNew) {
    entry->second = declaredIn(stage_.body);
    for (const auto& [induction, range] : ranges_) entry->second.insert(induction);
  }
  Expr count = work_.integer(1);
  for (const Dimension& dimension : dimensions) {
    if (!areSeparate(work_, {&update}, dimension.index, entry->second))
      count = boundOfProduct(count, unlessHuge(dimension.extent));
  }
  return count;
}

Expr TermCounts::sumOver(const Block& block, StmtKind kind, ArrayId array,
                         const std::function<Expr(const Stmt&)>& termsOf) const {
  Expr terms = work_.integer(0);
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.kind == kind && stmt.array == array) terms = boundOfSum(terms, termsOf(stmt));
  });
  return terms;
}

Expr boundOfProduct(Expr a, Expr b) { return a && b ? unlessHuge(a * b) : Expr(); }

Expr boundOfSum(Expr a, Expr b) { return a && b ? unlessHuge(a + b) : Expr(); }

}  // namespace ndk::middle
