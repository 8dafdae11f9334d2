#include "compiler/ir/traverse.h"

#include <algorithm>
#include <iterator>

namespace ndk::ir {
namespace {

template <class Map>
Expr mapOperands(Expr expr, Map& map) {
  std::array<Expr, 3> operands;
  const std::size_t count = expr.operands().size();
  for (std::size_t i = 0; i < count; ++i) operands.at(i) = map(expr[i]);
  return rebuild(expr, {operands.data(), count});
}

/// As `anyNode`, for a test that may see a node twice. Remembering the nodes of a shallow
/// expression costs more than that.
template <class Test>
bool reaches(Expr expr, const Test& test) {
  constexpr int kShallow = 6;
  if (expr.depth() > kShallow) return anyNode(expr, test);
  return test(expr) ||
         std::ranges::any_of(expr.operands(), [&](Expr operand) { return reaches(operand, test); });
}

class Substitution {
 public:
  explicit Substitution(const ExprMap& replacements) : replacements_(replacements) {}

  Expr operator()(Expr expr) {
    if (const auto found = replacements_.find(expr); found != replacements_.end()) {
      return found->second;
    }
    if (expr.operands().empty()) return expr;
    if (expr.depth() <= 3) return mapOperands(expr, *this);  // Remembering it would cost more.
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    const Expr result = mapOperands(expr, *this);
    return done_[expr] = result;
  }

 private:
  const ExprMap& replacements_;
  ExprMap done_;
};

}  // namespace

void forEachStmt(const Block& block, const std::function<void(const Stmt&)>& visit) {
  for (const Stmt& stmt : block) {
    visit(stmt);
    forEachStmt(stmt.body, visit);
    forEachStmt(stmt.otherwise, visit);
  }
}

void forEachStmt(Block& block, const std::function<void(Stmt&)>& visit) {
  for (Stmt& stmt : block) {
    visit(stmt);
    forEachStmt(stmt.body, visit);
    forEachStmt(stmt.otherwise, visit);
  }
}

bool anyStmt(const Block& block, const std::function<bool(const Stmt&)>& test) {
  return std::ranges::any_of(block, [&](const Stmt& stmt) { return anyStmt(stmt, test); });
}

bool anyStmt(const Stmt& stmt, const std::function<bool(const Stmt&)>& test) {
  return test(stmt) || anyStmt(stmt.body, test) || anyStmt(stmt.otherwise, test);
}

void expandStmts(Block& block, const std::function<void(Stmt, Block&)>& expand) {
  if (block.empty()) return;
  Block out;
  out.reserve(block.size());
  for (Stmt& stmt : block) {
    expandStmts(stmt.body, expand);
    expandStmts(stmt.otherwise, expand);
    expand(std::move(stmt), out);
  }
  block = std::move(out);
}

void append(Block& block, Block more) {
  block.insert(block.end(), std::make_move_iterator(more.begin()),
               std::make_move_iterator(more.end()));
}

std::set<int> exitsFrom(const Stmt& stmt) {
  std::set<int> inside, labels;
  anyStmt(stmt, [&](const Stmt& inner) {
    if (inner.kind == StmtKind::Scope) inside.insert(inner.label);
    if (inner.kind == StmtKind::Exit && !inside.contains(inner.label)) labels.insert(inner.label);
    return false;
  });
  return labels;
}

std::vector<Expr> assignedBy(const Stmt& stmt) {
  std::vector<Expr> targets;
  ExprSet skip;
  anyStmt(stmt, [&](const Stmt& inner) {
    if (inner.kind == StmtKind::Let) skip.insert(inner.results[0]);
    if (inner.target && skip.insert(inner.target).second) targets.push_back(inner.target);
    return false;
  });
  return targets;
}

void forEachUse(const Stmt& stmt, const std::function<void(Expr)>& visit) {
  for (const Expr index : stmt.indices) visit(index);
  for (const Expr operand : stmt.operands) visit(operand);
}

void mapUses(Block& block, const std::function<Expr(Expr)>& map) {
  forEachStmt(block, [&](Stmt& stmt) {
    for (Expr& index : stmt.indices) index = map(index);
    for (Expr& operand : stmt.operands) operand = map(operand);
  });
}

void forEachNode(Expr expr, ExprSet& seen, const std::function<void(Expr)>& visit) {
  if (!seen.insert(expr).second) return;
  for (const Expr operand : expr.operands()) forEachNode(operand, seen, visit);
  visit(expr);
}

bool anyNode(Expr expr, const std::function<bool(Expr)>& test) {
  ExprSet seen;
  bool found = false;
  forEachNode(expr, seen, [&](Expr node) { found = found || test(node); });
  return found;
}

bool mentions(Expr expr, Expr node) {
  if (expr.depth() <= node.depth() || (node.isMutable() && !expr.isMutable())) return expr == node;
  return reaches(expr, [&](Expr other) { return other == node; });
}

bool mentionsAny(Expr expr, const ExprSet& nodes) {
  return reaches(expr, [&](Expr other) { return nodes.contains(other); });
}

Expr Rewriter::operator()(Expr expr) {
  if (const auto found = done_.find(expr); found != done_.end()) return found->second;
  const Expr result = rule_(mapOperands(expr, *this));
  return done_[expr] = result;
}

Expr substitute(Expr expr, const ExprMap& replacements) { return Substitution(replacements)(expr); }

void substitute(Block& block, const ExprMap& replacements) {
  if (replacements.empty()) return;
  Substitution substitution(replacements);
  mapUses(block, std::ref(substitution));
  forEachStmt(block, [&](Stmt& stmt) {
    if (stmt.target) stmt.target = substitution(stmt.target);
  });
}

Block freshCopy(Context& context, const Block& block, ExprMap replacements) {
  Block copy = block;
  std::unordered_map<int, int> labels;
  forEachStmt(copy, [&](Stmt& stmt) {
    for (Expr& result : stmt.results) {
      const Expr fresh = result.isMutable() ? context.mutableVariable(result.name(), result.type())
                                            : context.variable(result.name(), result.type());
      replacements[result] = fresh;
      result = fresh;
    }
    if (stmt.kind == StmtKind::Scope) labels[stmt.label] = context.freshLabel();
    if (const auto found = labels.find(stmt.label); found != labels.end()) {
      stmt.label = found->second;
    }
  });
  substitute(copy, replacements);
  return copy;
}

}  // namespace ndk::ir
