#include "compiler/derivative/last_writes.h"

#include <algorithm>
#include <utility>
#include "compiler/derivative/liveness.h"
#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

struct Overwrite {
  Expr condition;
  Expr value;
};

std::optional<Overwrite> asOverwrite(const Stmt& assignment) {
  const Expr target = assignment.target, value = assignment.operands[0];
  Overwrite found{target.context().boolean(true), value};
  if (value.op() == Op::Select && value[2] == target) found = {value[0], value[1]};
  if (value.op() == Op::Select && value[1] == target) found = {~value[0], value[2]};
  return mentions(found.value, target) ? std::nullopt : std::optional(found);
}

bool onlyOverwrites(const Stmt& loop, Expr tangent) {
  return !anyStmt(loop, [&](const Stmt& stmt) {
    if (stmt.target == tangent) return !asOverwrite(stmt);
    if (stmt.kind == StmtKind::Scope) return std::ranges::count(assignedBy(stmt), tangent) != 0;
    return std::ranges::any_of(stmt.operands, [&](Expr use) { return mentions(use, tangent); });
  });
}

/// Turns `at = best < v ? j : at; best = max(best, v)` at the end of `body` into an `if`. There are
/// `count` such places.
bool makeBranchOfSearch(Block& body, Expr best, std::size_t count) {
  ExprMap values;
  Block head, won;
  Expr test, next;
  ExprSet ofBest{best};
  const auto involvesBest = [&](const Stmt& stmt) {
    return usesAny(stmt, ofBest) || (stmt.target && ofBest.contains(stmt.target));
  };
  for (Stmt stmt : body) {
    for (Expr& operand : stmt.operands) operand = substitute(operand, values);
    const Expr value = stmt.operands.empty() ? Expr() : stmt.operands[0];
    if (next) return false;
    if (stmt.kind == StmtKind::Let && mentions(value, best)) {
      values[stmt.results[0]] = value;
      ofBest.insert(stmt.results[0]);
    } else if (stmt.target == best) {
      next = value;
    } else if (stmt.target && value.op() == Op::Select && value[2] == stmt.target &&
               value[0].op() == Op::Lt) {
      test = value[0];
      won.push_back(makeAssign(stmt.target, value[1]));
    } else if (won.empty() && !anyStmt(stmt, involvesBest)) {
      head.push_back(std::move(stmt));
    } else {
      return false;
    }
  }
  if (!next || won.size() != count || std::ranges::count(test.operands(), best) != 1) return false;
  const Expr key = test[test[0] == best ? 1 : 0];
  if (next != binary(test[0] == best ? Op::Max : Op::Min, best, key) &&
      next != select(test, key, best))
    return false;
  won.push_back(makeAssign(best, key));
  body = std::move(head);
  body.push_back(makeIf(test, std::move(won)));
  return true;
}

class Search {
 public:
  Search(Draft& draft, Expr tangent, Block& before)
      : draft_(draft), tangent_(tangent), before_(before) {}

  /// Gives the code that must follow the loop.
  Block run(Stmt& loop) {
    none_ = loop.operands[0] - loop.operands[2];
    forEachStmt(loop.body, [&](const Stmt& stmt) { writes_ += stmt.target == tangent_ ? 1 : 0; });
    place_ = {loop.results[0]};
    rewrite(loop.body);
    searchAhead(loop);
    before_.push_back(makeAssign(tangent_, select(ne(last_[0], none_), zero(), tangent_)));
    return std::move(after_);
  }

 private:
  Expr zero() const { return draft_.context().integer(0, tangent_.type()); }

  void rewrite(Block& block) {
    for (Stmt& stmt : std::exchange(block, {})) {
      if (stmt.target == tangent_) stmt.operands[0] = note(*asOverwrite(stmt), block);
      if (stmt.kind == StmtKind::For) place_.push_back(stmt.results[0]);
      rewrite(stmt.body);
      rewrite(stmt.otherwise);
      if (stmt.kind == StmtKind::For) place_.pop_back();
      block.push_back(std::move(stmt));
    }
  }

  /// Where `loop` only keeps an extremum, this searches in a loop of its own, and in the spelling
  /// that threads can share.
  void searchAhead(const Stmt& loop) {
    Block search = primalOf(draft_, {loop});
    Live live{.variables = {latest_.begin(), latest_.end()}};
    slice(draft_, search, live);
    const std::set<ArrayId> written = arraysWritten(loop.body);
    const auto isWritten = [&](ArrayId array) { return written.contains(array); };
    std::vector<Expr> others = assignedBy(search[0]);
    std::erase_if(others,
                  [&](Expr variable) { return std::ranges::count(latest_, variable) != 0; });
    if (writes_ > 1 || others.size() != 1 || std::ranges::any_of(live.arrays, isWritten) ||
        !outerArraysWritten(search).empty())
      return;
    Block* body = &search[0].body;
    while (body->back().kind == StmtKind::For) body = &body->back().body;
    if (!makeBranchOfSearch(*body, others[0], latest_.size())) return;
    substitute(search, {{others[0], draft_.defineMutable("best", others[0], before_)}});
    append(before_, std::move(search));
    append(before_, std::exchange(after_, {}));
  }

  /// Gives the tangent's new value.
  Expr note(const Overwrite& write, Block& out) {
    std::vector<Expr> place = place_;
    if (writes_ > 1) place.insert(place.begin() + 1, draft_.integer(seen_++));
    Expr isLast = draft_.context().boolean(true);
    for (std::size_t k = 0; k < place.size(); ++k) {
      if (k == latest_.size()) {
        latest_.push_back(draft_.defineMutable("at", none_, before_));
        draft_.hindsight.insert(last_.emplace_back(draft_.define("last", latest_[k], after_)));
      }
      out.push_back(makeAssign(latest_[k], select(write.condition, place[k], latest_[k])));
      isLast = isLast & eq(place[k], last_[k]);
    }
    return tangent_ + select(isLast, write.value, zero());
  }

  Draft& draft_;
  Expr tangent_;
  Block& before_;
  Block after_;
  Expr none_;  ///< No value of the outermost loop's index.
  int writes_ = 0;
  int seen_ = 0;
  std::vector<Expr> place_;  ///< The indices of the loops around.
  std::vector<Expr> latest_;
  std::vector<Expr> last_;
};

void findIn(Draft& draft, Block& block, bool isScope) {
  for (Stmt& stmt : std::exchange(block, {})) {
    Block after;
    if (stmt.kind == StmtKind::For && !isScope) {
      for (const Expr target : assignedBy(stmt)) {
        if (draft.linearVariables.contains(target) && onlyOverwrites(stmt, target))
          append(after, Search(draft, target, block).run(stmt));
      }
    }
    findIn(draft, stmt.body, stmt.kind == StmtKind::Scope);
    findIn(draft, stmt.otherwise, false);
    block.push_back(std::move(stmt));
    append(block, std::move(after));
  }
}

}  // namespace

void findLastWrites(Draft& draft) { findIn(draft, draft.kernel.body, false); }

}  // namespace ndk::derivative
