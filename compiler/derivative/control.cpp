#include "compiler/derivative/control.h"

#include <algorithm>

#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

void countSteps(Draft& draft, Stmt& loop, Block& before) {
  for (Expr& bound : loop.operands) bound = draft.freeze(bound, before);
  const Expr count = draft.newIndex(loop.results[0].name());
  substitute(loop.body, {{loop.results[0], loop.operands[0] + count * loop.operands[2]}});
  loop.operands = {draft.integer(0), tripsOf(loop), draft.integer(1)};
  loop.results = {count};
}

/// A search such as `if (v > best) best = v;`.
bool onlyAssignsWhatItTests(const Stmt& branch) {
  const auto isAssignment = [](const Stmt& stmt) { return stmt.kind == StmtKind::Assign; };
  const auto isTested = [&](const Stmt& stmt) { return mentions(branch.operands[0], stmt.target); };
  return branch.otherwise.empty() && std::ranges::all_of(branch.body, isAssignment) &&
         std::ranges::any_of(branch.body, isTested);
}

void makeSelects(Draft& draft, Stmt branch, Block& out) {
  const Expr condition = draft.define("when", branch.operands[0], out);
  for (Stmt& assignment : branch.body) {
    assignment.operands[0] = select(condition, assignment.operands[0], assignment.target);
    out.push_back(std::move(assignment));
  }
}

/// The statements up to the test of a `while`, if that changes nothing and is the only way out.
std::optional<std::size_t> lengthOfTest(std::span<const Stmt> body) {
  const auto exits = [](const Stmt& stmt) { return !exitsFrom(stmt).empty(); };
  const auto isPure = [](const Stmt& stmt) {
    return stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Load;
  };
  const auto test = std::ranges::find_if_not(body, isPure);
  if (test == body.end() || test->kind != StmtKind::If || !test->otherwise.empty() ||
      test->body.size() != 1 || test->body[0].kind != StmtKind::Exit ||
      std::any_of(test + 1, body.end(), exits))
    return std::nullopt;
  return test + 1 - body.begin();
}

class ExitRemover {
 public:
  explicit ExitRemover(Draft& draft) : draft_(draft) {}

  Block rewrite(std::span<Stmt> code) {
    Block out;
    for (Stmt& stmt : code) {
      const std::set<int> labels = exitsFrom(stmt);
      const std::span<Stmt> rest(&stmt + 1, code.data() + code.size());
      add(std::move(stmt), labels, out);
      if (labels.empty()) continue;
      if (!rest.empty()) out.push_back(makeIf(~hasLeft(labels), rewrite(rest)));
      break;
    }
    return out;
  }

 private:
  Expr hasLeft(const std::set<int>& labels) const {
    Expr any = draft_.context().boolean(false);
    for (const int label : labels) any = any | flags_.at(label);
    return any;
  }

  void add(Stmt stmt, const std::set<int>& labels, Block& out) {
    Context& context = draft_.context();
    if (stmt.kind == StmtKind::Exit)
      return out.push_back(makeAssign(flags_.at(stmt.label), context.boolean(true)));
    if (stmt.kind == StmtKind::Scope) {
      flags_[stmt.label] = draft_.defineMutable("left", context.boolean(false), out);
      return append(out, rewrite(stmt.body));
    }
    if (stmt.kind == StmtKind::Loop || (stmt.kind == StmtKind::For && !labels.empty()))
      return addEndingLoop(std::move(stmt), labels, out);
    stmt.body = rewrite(stmt.body);
    stmt.otherwise = rewrite(stmt.otherwise);
    out.push_back(std::move(stmt));
  }

  void addEndingLoop(Stmt loop, const std::set<int>& labels, Block& out) {
    const int end = draft_.context().freshLabel();
    for (Expr& bound : loop.operands) bound = draft_.freeze(bound, out);
    Block body;
    // Clearing the flags in each iteration keeps them out of the state that the loop carries.
    for (const int label : labels)
      body.push_back(makeAssign(flags_.at(label), draft_.context().boolean(false)));
    const std::span<Stmt> code = loop.body;
    const std::size_t tested = lengthOfTest(code).value_or(code.size());
    append(body, rewrite(code.first(tested)));
    body.push_back(makeIf(hasLeft(labels), {makeExit(end)}));
    append(body, rewrite(code.subspan(tested)));
    loop.body = std::move(body);
    loop.label = 0;
    out.push_back(makeScope(end, {std::move(loop)}));
  }

  Draft& draft_;
  std::map<int, Expr> flags_;
};

}  // namespace

void simplifyControl(Draft& draft) {
  Block& body = draft.kernel.body;
  expandStmts(body, [&](Stmt stmt, Block& out) {
    if (stmt.kind == StmtKind::If && onlyAssignsWhatItTests(stmt))
      return makeSelects(draft, std::move(stmt), out);
    if (stmt.kind == StmtKind::For && !stmt.operands[2].is(1) && !stmt.operands[2].is(-1))
      countSteps(draft, stmt, out);
    out.push_back(std::move(stmt));
  });
  body = ExitRemover(draft).rewrite(body);
}

}  // namespace ndk::derivative
