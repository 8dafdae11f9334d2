#include "compiler/derivative/terms.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "compiler/ir/algebra.h"
#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

bool hasBoundsIn(const Stmt& loop, const ExprSet& own) { return mentionsAny(loop.operands, own); }

}  // namespace

bool isLongLoop(const Stmt& stmt) {
  constexpr int kMostTripsOfShortLoop = 16;
  return stmt.kind == StmtKind::Loop ||
         (stmt.kind == StmtKind::For &&
          tripsOf(stmt).integer().value_or(kMostTripsOfShortLoop + 1) > kMostTripsOfShortLoop);
}

bool onlyAddsTo(const Stmt& stmt, ArrayId array) {
  return !anyStmt(stmt, [&](const Stmt& inner) {
    return inner.array == array && inner.kind != StmtKind::Accumulate;
  });
}

std::vector<Term> Term::allOf(Draft& draft, const Stmt& stmt, ArrayId array) {
  const ExprSet own = declaredIn({stmt});
  using Key = std::tuple<std::vector<const Stmt*>, std::vector<Expr>, std::vector<Boundary>>;
  std::vector<std::pair<Key, std::set<SiteId>>> groups;
  for (const Path& path : pathsTo({&stmt, 1}, array)) {
    Key key{path.loops(), path.access->indices,
            draft[path.access->site].modes.value_or(Modes()).boundary};
    for (Expr& index : std::get<1>(key)) {
      if (!mentionsAny(index, own)) index = {};
    }
    auto group = std::ranges::find(groups, key, [](const auto& entry) { return entry.first; });
    if (group == groups.end()) group = groups.insert(group, {key, {}});
    group->second.insert(path.access->site);
  }
  std::vector<Term> terms;
  for (auto& [key, sites] : groups) {
    terms.push_back(Term(draft, stmt, array, std::move(sites)));
    if (!terms.back().solve()) return {};
  }
  return terms;
}

Term::Term(Draft& draft, const Stmt& stmt, ArrayId array, std::set<SiteId> sites)
    : draft_(&draft), array_(array), sites_(std::move(sites)), code_{stmt}, inputs_{{}, {array}} {
  expandStmts(code_, [&](Stmt inner, Block& out) {
    if (inner.array != array || has(inner)) out.push_back(std::move(inner));
  });
  slice(draft, code_, inputs_);
  inputs_.arrays.erase(array);
}

bool Term::solve() {
  if (outerArraysWritten(code_).size() > 1 || !assignedBy(code_[0]).empty()) return false;
  const Path path = pathsTo(code_, array_)[0];
  solutions_.resize(path.access->indices.size());
  for (std::size_t dim = 0; dim < solutions_.size(); ++dim) {
    if (!solve(dim, path)) return false;
  }
  const auto isSolved = [](const Solution& solution) { return static_cast<bool>(solution.loop); };
  return std::ranges::any_of(solutions_, isSolved) && isCheapToRepeat(path);
}

bool Term::solve(std::size_t dim, const Path& path) {
  const ExprSet own = declaredIn(code_);
  const Expr index = path.access->indices[dim];
  Solution solution{.mode = (*draft_)[path.access->site].modes.value_or(Modes())[dim]};
  if (!mentionsAny(index, own)) return solution.mode == Boundary::None;
  ExprSet data = own;
  const Stmt* solved = nullptr;
  for (const Stmt* loop : path.loops()) {
    if (loop->kind != StmtKind::For) return false;
    const Expr variable = loop->results[0];
    data.erase(variable);
    if (!mentions(index, variable)) continue;
    if (hasBoundsIn(*loop, own) || std::ranges::count(solutions_, variable, &Solution::loop) != 0)
      return false;
    solved == nullptr ? void(solved = loop) : void(hoisted_.insert(variable));
  }
  if (mentionsAny(index, data) || !solved->operands[2].is(1)) return false;
  Algebra algebra(draft_->context());
  solution.loop = solved->results[0];
  const Expr stride = algebra.strideOf(index, solution.loop), extent = (*draft_)[array_].shape[dim];
  solution.stride = stride ? stride.integer().value_or(0) : 0;
  solution.rest = algebra.canonical(substitute(index, {{solution.loop, draft_->integer(0)}}));
  solution.wraps = solution.mode == Boundary::Wrap && std::abs(solution.stride) == 1 &&
                   solved->operands[0].integer().value_or(-1) >= 0 &&
                   algebra.distance(extent, solved->operands[1]).value_or(-1) >= 0;
  solutions_[dim] = solution;
  // A short loop would turn into one over a long dim.
  return solution.stride != 0 && (!tripsOf(*solved).integer() || extent.integer());
}

/// Whatever lies outside a solved loop is computed again for each element.
bool Term::isCheapToRepeat(const Path& path) const {
  const std::vector<const Stmt*> solved = solvedLoops(), loops = path.loops();
  const Stmt* innermost = nullptr;
  for (const Stmt* loop : loops) {
    const bool isSolved = std::ranges::count(solved, loop) != 0;
    const bool isHoisted = hoisted_.contains(loop->results[0]);
    if (isSolved) innermost = loop;
    if ((isSolved || isHoisted) && ((isSolved && isHoisted) || !assignedBy(*loop).empty() ||
                                    outerArraysWritten(loop->body).size() > 1))
      return false;
  }
  return !anyStmt(code_, [&](const Stmt& stmt) {
    const auto isThis = [&](const Stmt& inner) { return &inner == &stmt; };
    const bool isLarge = stmt.kind == StmtKind::Allocate && !constantBytes((*draft_)[stmt.array]);
    const bool isOffPath = isLongLoop(stmt) && std::ranges::count(loops, &stmt) == 0;
    return (isLarge || isOffPath) && !anyStmt(innermost->body, isThis);
  });
}

const Stmt* Term::loopOf(Expr index) const {
  for (const Stmt* loop : pathsTo(code_, array_)[0].loops()) {
    if (loop->results[0] == index) return loop;
  }
  return nullptr;
}

std::vector<const Stmt*> Term::solvedLoops() const {
  std::vector<const Stmt*> loops;
  for (const Solution& solution : solutions_) loops.push_back(loopOf(solution.loop));
  return loops;
}

std::vector<Expr> Term::fixedIndices() const {
  return fixedIndicesOf(*pathsTo(code_, array_)[0].access);
}

std::vector<Expr> Term::fixedIndicesOf(const Stmt& addition) const {
  std::vector<Expr> indices = addition.indices;
  for (std::size_t dim = 0; dim < solutions_.size(); ++dim) {
    if (solutions_[dim].loop) indices[dim] = {};
  }
  return indices;
}

bool Term::isBare(std::size_t dim) const {
  const Solution& solution = solutions_[dim];
  return solution.stride == 1 && solution.rest.is(0) && solution.mode == Boundary::None;
}

bool Term::isFastAsItIs() const {
  const std::vector<const Stmt*> loops = pathsTo(code_, array_)[0].loops(), solved = solvedLoops();
  bool areAllBare = true;
  for (std::size_t dim = 0; dim < solved.size(); ++dim) {
    if (solutions_[dim].mode != Boundary::None) return false;
    areAllBare &= solved[dim] == nullptr || isBare(dim);
  }
  const auto isSolved = [&](const Stmt* loop) { return std::ranges::count(solved, loop) != 0; };
  const auto isAxis = [&](const Stmt* loop) {
    return draft_->isNest(*loop) &&
           draft_->kernel.nestOf(*loop) == draft_->kernel.nestOf(*loops[0]);
  };
  return std::ranges::all_of(loops, isSolved) || (areAllBare && std::ranges::all_of(loops, isAxis));
}

bool Term::repeatsLoop() const {
  const std::vector<const Stmt*> loops = pathsTo(code_, array_)[0].loops();
  return anyStmt(code_, [&](const Stmt& stmt) {
    return isLongLoop(stmt) && std::ranges::count(loops, &stmt) == 0;
  });
}

bool Term::hasFixedReach(std::size_t dim) const {
  ExprMap atZero;
  for (const Expr index : hoisted_) atZero[index] = draft_->integer(0);
  return substitute(solutions_[dim].rest, atZero).isLaunchInvariant() &&
         std::ranges::all_of(loopOf(solutions_[dim].loop)->operands, &Expr::isLaunchInvariant);
}

/// False for a sum of sizes, narrow integers and modest constants, which stays far from overflow.
bool Term::mayBeHuge(Expr offset) const {
  constexpr std::int64_t kLargestTerm = std::int64_t{1} << 32, kLargestFactor = 1024;
  const auto isWithin = [](Expr node, std::int64_t most) {
    return node.integer() && -most <= *node.integer() && *node.integer() <= most;
  };
  const auto isHuge = [&](Expr bound) { return mayBeHuge(bound); };
  return anyNode(offset, [&](Expr node) {
    if (node.type() != Type::Int64) return false;
    switch (node.op()) {
      case Op::Size:
      case Op::Neg:
      case Op::Add:
      case Op::Sub:
      case Op::Div:
      case Op::FloorDiv: return false;
      case Op::Constant: return !isWithin(node, kLargestTerm);
      case Op::Convert: return !isInteger(node[0].type()) || node[0].type() == Type::UInt64;
      case Op::Mul: return !isWithin(node[0], kLargestFactor) && !isWithin(node[1], kLargestFactor);
      case Op::Variable:
        return !hoisted_.contains(node) || std::ranges::any_of(loopOf(node)->operands, isHuge);
      default: return true;
    }
  });
}

Block Term::offsetChecks() const {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  const Path path = pathsTo(code_, array_)[0];
  Block checks;
  for (std::size_t dim = 0; dim < solutions_.size(); ++dim) {
    const Expr offset = solutions_[dim].rest, extent = (*draft_)[array_].shape[dim];
    if (!solutions_[dim].wraps || !mayBeHuge(offset)) continue;
    const SiteId site = draft_->siteAt(path.access->site);
    (*draft_)[site].message =
        "reverse mode needs a smaller offset under `@wrap`; reduce it with `mod`";
    (*draft_)[site].isAboutSizes = true;
    Block check{makeAssert(le(extent - kMost, offset) & le(offset, kMost - extent), site)};
    for (const Expr index : hoisted_) {
      if (!mentions(offset, index)) continue;
      const Stmt& loop = *loopOf(index);
      check = {
          makeFor(index, loop.operands[0], loop.operands[1], loop.operands[2], std::move(check))};
      check[0].site = draft_->siteAt(loop.site);
    }
    append(checks, std::move(check));
  }
  return checks;
}

/// The body of a solved loop, for the one iteration that reaches `place`.
Block Term::opened(Stmt loop, const std::vector<Expr>& place,
                   const std::vector<bool>& isInRange) const {
  const auto dim = static_cast<std::size_t>(
      std::ranges::find(solutions_, loop.results[0], &Solution::loop) - solutions_.begin());
  const Solution& solution = solutions_[dim];
  const Expr begin = loop.operands[0], end = loop.operands[1],
             extent = (*draft_)[array_].shape[dim];
  const Expr offset =
      Algebra(draft_->context())
          .canonical(solution.stride > 0 ? place[dim] - solution.rest : solution.rest - place[dim]);
  const std::int64_t stride = std::abs(solution.stride);
  Expr index = floorDiv(offset, stride);
  if (solution.wraps && index != place[dim]) index = remap(Boundary::Wrap, index, extent);
  const bool isWhole = begin.is(0) && end == extent && (solution.wraps || index == place[dim]);
  substitute(loop.body, {{solution.loop, index}});
  if (isWhole || isInRange[dim]) return std::move(loop.body);
  return {
      makeIf(le(begin, index) & lt(index, end) & eq(mod(offset, stride), 0), std::move(loop.body))};
}

Block Term::gather(const std::vector<Expr>& place, const std::vector<bool>& isInRange,
                   const Totals& totals) const {
  ExprSet sums;
  Block code = code_, hoisted;
  expandStmts(code, [&](Stmt stmt, Block& out) {
    if (stmt.array == array_) {
      const Expr total = *sums.insert(totals(fixedIndicesOf(stmt))).first;
      return out.push_back(makeAssign(total, total + stmt.operands[0]));
    }
    const auto adds = [&](const Stmt& inner) {
      return inner.target && sums.contains(inner.target);
    };
    if (stmt.kind != StmtKind::For || !anyStmt(stmt, adds)) return out.push_back(std::move(stmt));
    if (std::ranges::count(solutions_, stmt.results[0], &Solution::loop) != 0)
      return append(out, opened(std::move(stmt), place, isInRange));
    stmt.site = draft_->siteAt(stmt.site);
    if (!hoisted_.contains(stmt.results[0])) return out.push_back(std::move(stmt));
    append(out, std::exchange(stmt.body, {}));
    hoisted.push_back(std::move(stmt));
  });
  for (Stmt& loop : hoisted) {
    loop.body = std::exchange(code, {});
    code.push_back(std::move(loop));
  }
  return code;
}

Expr Term::isLeftOver(const Stmt& addition) const {
  Expr isOutside = draft_->context().boolean(false);
  for (std::size_t dim = 0; dim < solutions_.size(); ++dim) {
    if (solutions_[dim].mode >= Boundary::Nearest && !solutions_[dim].wraps)
      isOutside = isOutside | ~isInside(addition.indices[dim], (*draft_)[array_].shape[dim]);
  }
  return isOutside;
}

}  // namespace ndk::derivative
