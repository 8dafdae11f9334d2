#include "compiler/analysis/scans/trace.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/dependence.h"

namespace ndk::middle {
namespace {

using namespace ir;

class Tracer {
 public:
  explicit Tracer(VariableTrace& trace) : trace_(trace), variable_(trace.variable) { newVersion(); }

  void run(const Block& block) {
    for (const Stmt& stmt : block) {
      std::vector<Expr> uses;
      forEachUse(stmt, [&](Expr use) { uses.push_back(traced(use)); });
      if (stmt.kind == StmtKind::Let && !stmt.results[0].isMutable()) {
        if (uses[0] != stmt.operands[0]) values_[stmt.results[0]] = uses[0];
        continue;
      }
      if (stmt.kind == StmtKind::Assign) assign(stmt, block, uses[0]);
      if (stmt.kind == StmtKind::Apply) apply(stmt, uses);
      if (stmt.kind == StmtKind::If) branch(stmt, uses[0]);
      if (stmt.isLoop() || stmt.kind == StmtKind::Scope) repeat(stmt);
      trace_.uses[&stmt] = std::move(uses);
    }
  }

 private:
  Expr newSymbol() {
    return *trace_.affected.insert(variable_.context().variable(variable_.name(), variable_.type()))
                .first;
  }
  Expr newVersion() { return values_[variable_] = newSymbol(); }

  Expr traced(Expr use) {
    const Expr value = substitute(use, values_);
    if (value != use) forEachNode(value, readBeside_, [](Expr) {});
    return value;
  }

  void assign(const Stmt& stmt, const Block& block, Expr value) {
    const Expr before = values_[variable_];
    const Expr after = stmt.target == variable_ ? newVersion() : before;
    trace_.assignments.push_back(
        {&stmt, &block, before, after, value, conditions_, loops_, stale_});
    if (readBeside_.contains(stmt.target)) stale_.insert(stmt.target);
  }

  void apply(const Stmt& stmt, const std::vector<Expr>& operands) {
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (operands[k] != values_[variable_] && !trace_.applications.contains(operands[k])) continue;
      const Expr result = values_[stmt.results[k % stmt.results.size()]] = newSymbol();
      trace_.applications[result] = {&stmt, k, operands[k]};
    }
  }

  /// Nothing that a branch declares outlives it, so its last version can go on to stand for both.
  void branch(const Stmt& stmt, Expr condition) {
    const Expr before = values_[variable_];
    conditions_.push_back(condition);
    run(stmt.body);
    const Expr afterThen = std::exchange(values_[variable_], before);
    conditions_.back() = ~condition;
    run(stmt.otherwise);
    conditions_.pop_back();
    if (afterThen != before) values_[variable_] = afterThen;
  }

  void repeat(const Stmt& stmt) {
    if (std::ranges::count(assignedBy(stmt), variable_) != 0) newVersion();
    loops_.push_back(&stmt);
    run(stmt.body);
    loops_.pop_back();
  }

  VariableTrace& trace_;
  Expr variable_;
  ExprMap values_;
  ExprSet readBeside_;
  ExprSet stale_;
  std::vector<Expr> conditions_;
  std::vector<const Stmt*> loops_;
};

}  // namespace

VariableTrace::VariableTrace(const Stmt& loop, Expr variable)
    : variable(variable), affected(affectedBy(loop.body, {variable})) {
  Tracer(*this).run(loop.body);
}

std::vector<VariableTrace::Assignment> VariableTrace::assignmentsTo(Expr target) const {
  std::vector<Assignment> found;
  std::ranges::copy_if(assignments, std::back_inserter(found),
                       [&](const Assignment& one) { return one.stmt->target == target; });
  return found;
}

}  // namespace ndk::middle
