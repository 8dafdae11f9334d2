#include "compiler/lower/gpu/canonicalise_searches.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <span>

#include "compiler/analysis/loops.h"
#include "compiler/plan/gpu/reduction_group.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr std::int64_t kWord = std::int64_t{1} << 32;
constexpr std::int64_t kSignBit = kWord / 2;

struct Search {
  /// Outermost first. Each is the last statement of the one before, and the branch ends the last.
  std::vector<const Stmt*> loops;
  Expr key;
  bool seeksGreatest = true;
  bool keepsFirst = true;  ///< Of equal keys.
};

bool hasFewBits(Type type) {
  return type == Type::Float32 || (isInteger(type) && sizeOf(type) <= 4);
}

std::span<const Stmt> allButLast(const Block& block) {
  return std::span(block).first(block.size() - 1);
}

/// True if an iteration that wins leaves no trace of earlier ones, and others leave none at all.
bool onlyWinnerCounts(const std::vector<const Stmt*>& loops) {
  ExprSet carried;
  for (const Stmt* loop : loops) {
    for (const Expr variable : assignedBy(*loop)) carried.insert(variable);
  }
  const auto touches = [&](const Stmt& stmt) {
    return usesAny(stmt, carried) || (stmt.target && carried.contains(stmt.target));
  };
  for (const Stmt* loop : loops) {
    for (const Stmt& stmt : allButLast(loop->body)) {
      if (anyStmt(stmt, touches)) return false;
    }
  }
  return std::ranges::all_of(loops.back()->body.back().body, [&](const Stmt& stmt) {
    const bool isPlain = stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Load ||
                         (stmt.kind == StmtKind::Assign && carried.contains(stmt.target));
    return isPlain && !usesAny(stmt, carried);
  });
}

/// Integers are read through copies. This puts the variables themselves back in the innermost loop,
/// which changes nothing if only its last statement assigns them and only its test reads them.
Stmt withoutCopies(Stmt loop) {
  Stmt* inner = &loop;
  while (!inner->body.empty() && inner->body.back().kind == StmtKind::For)
    inner = &inner->body.back();
  const std::vector<Expr> carried = assignedBy(*inner);
  ExprMap originals;
  std::erase_if(inner->body, [&](const Stmt& stmt) {
    const bool isCopy = stmt.kind == StmtKind::Let && !stmt.results[0].isMutable() &&
                        std::ranges::count(carried, stmt.operands[0]) != 0;
    if (isCopy) originals[stmt.results[0]] = stmt.operands[0];
    return isCopy;
  });
  substitute(inner->body, originals);
  return loop;
}

std::optional<Search> searchIn(const Stmt& loop) {
  if (hasEffects(loop) || !isJammable(loop.body) || contains(loop.body, StmtKind::Exit)) return {};
  Search search;
  const Stmt* branch = &loop;
  for (; branch->kind == StmtKind::For && !branch->body.empty(); branch = &branch->body.back()) {
    if (!isSizeExpr(branch->operands[0]) || !isSizeExpr(branch->operands[1])) return {};
    search.loops.push_back(branch);
  }
  if (search.loops.empty() || branch->kind != StmtKind::If || !branch->otherwise.empty()) return {};
  const Expr test = branch->operands[0];
  if ((test.op() != Op::Lt && test.op() != Op::Le) || !hasFewBits(test[0].type())) return {};
  const std::vector<Expr> assigned = assignedBy(loop);
  search.seeksGreatest = std::ranges::count(assigned, test[0]) != 0;
  search.keepsFirst = test.op() == Op::Lt;
  search.key = test[search.seeksGreatest ? 1 : 0];
  const Expr best = test[search.seeksGreatest ? 0 : 1];
  const auto setsBest = [&](const Stmt& stmt) { return stmt.target == best; };
  const bool keepsKey = std::ranges::count(assigned, best) != 0 &&
                        std::ranges::count_if(branch->body, setsBest) == 1 &&
                        std::ranges::find_if(branch->body, setsBest)->operands[0] == search.key;
  return keepsKey && onlyWinnerCounts(search.loops) ? std::optional(search) : std::nullopt;
}

Expr iterationsOf(Workspace& work, const Search& search) {
  Expr iterations = work.integer(1);
  for (const Stmt* loop : search.loops) iterations = iterations * tripsOf(work, *loop);
  return iterations;
}

/// A `uint32` that orders keys as `<` does, unless they are NaN.
Expr orderedBits(Expr key) {
  Context& context = key.context();
  const Expr sign = context.integer(kSignBit, Type::UInt32);
  if (isInteger(key.type())) {
    const Expr bits = convert(key, Type::UInt32);
    return isSigned(key.type()) ? bits ^ sign : bits;
  }
  const Expr bits = bitcast(key, Type::UInt32);
  return select(le(sign, bits), -bits, bits | sign);  // Both zeros give `sign`.
}

/// Greater for an iteration that would beat another, and 0 for one that cannot win.
Expr rankOf(const Search& search, Expr iteration) {
  const Expr ordered = orderedBits(search.key);
  const Expr high = convert(search.seeksGreatest ? ordered : ~ordered, Type::UInt64);
  const Expr low = convert(search.keepsFirst ? kWord - 1 - iteration : iteration + 1, Type::UInt32);
  return select(eq(search.key, search.key), high * kWord | convert(low, Type::UInt64),
                iteration.context().integer(0, Type::UInt64));
}

/// The statements of one iteration, counted over all the loops.
Block oneIteration(Workspace& work, const Search& search, Expr iteration) {
  Block body{search.loops.back()->body.back()};
  ExprMap inductions;
  for (const Stmt* loop : search.loops | std::views::reverse) {
    const Expr trips = tripsOf(work, *loop);
    inductions[loop->results[0]] =
        loop->operands[0] + (loop == search.loops.front() ? iteration : iteration % trips);
    iteration = iteration / trips;
    const std::span<const Stmt> head = allButLast(loop->body);
    body.insert(body.begin(), head.begin(), head.end());
  }
  return freshCopy(work.context, body, std::move(inductions));
}

void emitAsMaximum(Workspace& work, const Search& search, Block& out) {
  const Expr winner = work.context.mutableVariable("winner", Type::UInt64);
  out.push_back(makeLet(winner, work.context.integer(0, Type::UInt64)));
  Stmt* inner = &out.emplace_back(*search.loops.front());
  Expr iteration = work.integer(0);
  for (const Stmt* loop : search.loops) {
    iteration = iteration * tripsOf(work, *loop) + (loop->results[0] - loop->operands[0]);
    inner = &inner->body.back();
  }
  *inner = makeUpdate(winner, Combine::Max, rankOf(search, iteration));
  const Expr low = convert(winner & (kWord - 1), Type::Int64);
  out.push_back(makeIf(ne(winner, 0),
                       oneIteration(work, search, search.keepsFirst ? kWord - 1 - low : low - 1)));
  work.remark({Remark::Search, search.loops.front()->site});
}

}  // namespace

void canonicaliseSearches(Workspace& work, Stage& stage) {
  if (!isTunable(work, stage) || stage.role == Role::Tail) return;
  Block out;
  for (const Stmt& stmt : stage.body) {
    const Stmt loop = stmt.kind == StmtKind::For ? withoutCopies(stmt) : Stmt{};
    const std::optional<Search> search = searchIn(loop);
    const Expr iterations = search ? iterationsOf(work, *search) : Expr();
    if (search && isSearchWorthSharing(work, stage, *search->loops.back(), iterations) &&
        work.assume.require(lt(iterations, kWord - 1))) {
      emitAsMaximum(work, *search, out);
    } else {
      out.push_back(stmt);
    }
  }
  if (out.size() == stage.body.size()) return;
  stage.body = std::move(out);
  simplify(work, stage.body);
}

}  // namespace ndk::middle
