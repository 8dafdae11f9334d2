#include "compiler/analysis/uniformity.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace ndk::middle {
namespace {

using namespace ir;

class Analyser {
 public:
  Analyser(ExprSet seeds, Execution execution)
      : found_{.varying = std::move(seeds)}, isSeparate_(execution == Execution::Separate) {}

  /// A loop can carry what a later statement teaches back to an earlier one.
  Uniformity run(const Block& block) {
    std::size_t known = 0;
    do {
      known = factCount();
      seen_.clear();
      visit(block, 0);
    } while (known != factCount());
    return std::move(found_);
  }

 private:
  std::size_t factCount() const {
    return found_.varying.size() + found_.masked.size() + found_.divergentScopes.size();
  }

  bool usesVarying(const Stmt& stmt) {
    const auto varies = [&](Expr expr) { return found_.varies(expr); };
    bool any = false;
    forEachUse(stmt, [&](Expr use) {
      forEachNode(use, seen_, [&](Expr node) {
        if (std::ranges::any_of(node.operands(), varies)) found_.varying.insert(node);
      });
      any |= varies(use);
    });
    return any;
  }

  /// `depth` counts the divergent constructs around `block`.
  void visit(const Block& block, int depth) {
    for (const Stmt& stmt : block) {
      const bool varies = usesVarying(stmt) || stmt.isAtomic();
      if (isSeparate_ ? varies || depth > 0 : givesVaryingLanes(stmt, varies, depth)) {
        found_.varying.insert(stmt.results.begin(), stmt.results.end());
        if (stmt.target) found_.varying.insert(stmt.target);
      }
      if (stmt.kind == StmtKind::Allocate) found_.ownArrays.insert(stmt.array);
      if (stmt.kind == StmtKind::Exit) visitExit(stmt, depth);
      visitInside(stmt, depth + (varies || alwaysDiverges(stmt) ? 1 : 0));
    }
  }

  bool givesVaryingLanes(const Stmt& stmt, bool varies, int depth) {
    if (stmt.kind == StmtKind::For)
      return found_.varies(stmt.operands[0]) || found_.varies(stmt.operands[2]);
    if (stmt.kind == StmtKind::Let) declaredAt_[stmt.results[0]] = depth;
    if (stmt.kind != StmtKind::Assign) return varies || found_.ownArrays.contains(stmt.array);
    const auto declared = declaredAt_.find(stmt.target);
    const bool sparesLanes = declared == declaredAt_.end() || declared->second < depth;
    if (sparesLanes) found_.masked.insert(&stmt);
    return varies || sparesLanes;
  }

  bool alwaysDiverges(const Stmt& stmt) const {
    if (stmt.kind == StmtKind::Scope)
      return isSeparate_ || found_.divergentScopes.contains(stmt.label);
    return stmt.kind == StmtKind::Loop && isSeparate_;
  }

  void visitInside(const Stmt& stmt, int depth) {
    if (stmt.kind == StmtKind::Scope) scopeDepths_[stmt.label] = depth;
    visit(stmt.body, depth);
    visit(stmt.otherwise, depth);
    if (stmt.kind == StmtKind::Scope) scopeDepths_.erase(stmt.label);
  }

  void visitExit(const Stmt& exit, int depth) {
    const auto scope = scopeDepths_.find(exit.label);
    found_.exitsBlock |= scope == scopeDepths_.end();
    if (scope == scopeDepths_.end() || scope->second == depth) return;
    found_.masked.insert(&exit);
    found_.divergentScopes.insert(exit.label);
  }

  Uniformity found_;
  bool isSeparate_;
  ExprSet seen_;
  std::unordered_map<Expr, int> declaredAt_;
  std::map<int, int> scopeDepths_;
};

}  // namespace

Uniformity analyseUniformity(const Block& block, ExprSet seeds, Execution execution) {
  return Analyser(std::move(seeds), execution).run(block);
}

ExprSet dependents(const Block& block, ExprSet seeds) {
  ExprSet varying = analyseUniformity(block, std::move(seeds), Execution::Separate).varying;
  std::erase_if(varying, [](Expr node) { return !node.operands().empty(); });
  return varying;
}

}  // namespace ndk::middle
