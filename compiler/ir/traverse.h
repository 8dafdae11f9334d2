#pragma once

#include <functional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/stmt.h"

namespace ndk::ir {

using ExprSet = std::unordered_set<Expr>;
using ExprMap = std::unordered_map<Expr, Expr>;

/// Visits each statement before those inside it.
void forEachStmt(const Block& block, const std::function<void(const Stmt&)>& visit);
void forEachStmt(Block& block, const std::function<void(Stmt&)>& visit);
bool anyStmt(const Block& block, const std::function<bool(const Stmt&)>& test);
/// Tests `stmt` itself too.
bool anyStmt(const Stmt& stmt, const std::function<bool(const Stmt&)>& test);

/// Replaces each statement, innermost first, by what `expand` appends to `out`.
void expandStmts(Block& block, const std::function<void(Stmt stmt, Block& out)>& expand);
void append(Block& block, Block more);

/// The labels of the scopes around `stmt` that an `Exit` in it goes to.
std::set<int> exitsFrom(const Stmt& stmt);

/// The variables that `stmt` assigns but does not declare, in order of appearance.
std::vector<Expr> assignedBy(const Stmt& stmt);

/// Visits the operands and indices of `stmt` alone.
void forEachUse(const Stmt& stmt, const std::function<void(Expr)>& visit);
/// Replaces the operands and indices of every statement.
void mapUses(Block& block, const std::function<Expr(Expr)>& map);

/// Visits each node that is not yet in `seen`, operands first.
void forEachNode(Expr expr, ExprSet& seen, const std::function<void(Expr)>& visit);
bool anyNode(Expr expr, const std::function<bool(Expr)>& test);
bool mentions(Expr expr, Expr node);
bool mentionsAny(Expr expr, const ExprSet& nodes);

/// Rebuilds expressions from the leaves up, passing each node through a rule once.
class Rewriter {
 public:
  explicit Rewriter(std::function<Expr(Expr)> rule) : rule_(std::move(rule)) {}
  Expr operator()(Expr expr);

 private:
  std::function<Expr(Expr)> rule_;
  ExprMap done_;
};

/// Replaces nodes all at once, outermost first; replacements are not searched again.
Expr substitute(Expr expr, const ExprMap& replacements);
/// Also replaces the targets of assignments.
void substitute(Block& block, const ExprMap& replacements);

/// A copy of `block` that declares variables and labels of its own, with `replacements` made.
Block freshCopy(Context& context, const Block& block, ExprMap replacements = {});

}  // namespace ndk::ir
