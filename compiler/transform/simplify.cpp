#include "compiler/transform/simplify.h"

#include <algorithm>
#include <map>

#include "compiler/ir/simplify.h"
#include "compiler/plan/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Replaces each load from an input or a constant array by the result of an earlier one from the
/// same element, where there is one in scope. A check that an earlier one has made becomes true.
class LoadSharer {
 public:
  explicit LoadSharer(const Workspace& work) : work_(work) {}

  /// Returns whether it changed anything.
  bool run(Block& block) {
    std::vector<Loaded::iterator> added;
    std::vector<Expr> checks;
    bool changed = false;
    for (Stmt& stmt : block) {
      changed |= run(stmt.body);
      changed |= run(stmt.otherwise);
      if (stmt.kind == StmtKind::Assert && !stmt.operands[0].isMutable()) {
        if (checked_.insert(stmt.operands[0]).second) {
          checks.push_back(stmt.operands[0]);
        } else {
          stmt.operands[0] = work_.context.boolean(true);
          changed = true;
        }
      }
      if (!isShareable(stmt)) continue;
      const auto [entry, isNew] = loaded_.emplace(keyOf(stmt), stmt.results[0]);
      if (isNew) {
        added.push_back(entry);
      } else {
        stmt = makeLet(stmt.results[0], entry->second);
        changed = true;
      }
    }
    for (const auto entry : added) loaded_.erase(entry);
    for (const Expr check : checks) checked_.erase(check);
    return changed;
  }

 private:
  using Loaded = std::map<std::vector<std::uint32_t>, Expr>;

  /// A site may have boundary modes of its own, and a called kernel has its own `@unchecked`.
  std::vector<std::uint32_t> keyOf(const Stmt& load) const {
    std::vector<std::uint32_t> key{static_cast<std::uint32_t>(load.array)};
    for (const Expr index : load.indices) key.push_back(index.id());
    const Site* site = load.site != SiteId::None ? &work_.request.kernel[load.site] : nullptr;
    key.push_back(site != nullptr ? site->callee : -1);
    if (site == nullptr || !site->modes) return key;
    for (std::size_t dim = 0; dim < load.indices.size(); ++dim)
      key.push_back(static_cast<std::uint32_t>((*site->modes)[dim]));
    if (site->modes->outside) key.push_back(site->modes->outside.id());
    return key;
  }

  bool isShareable(const Stmt& stmt) const {
    if (stmt.kind != StmtKind::Load || std::ranges::any_of(stmt.indices, &Expr::isMutable))
      return false;
    const Array& array = work_[stmt.array];
    return array.space == Space::Constant || isInput(array);
  }

  const Workspace& work_;
  Loaded loaded_;
  ExprSet checked_;
};

}  // namespace

void simplify(Workspace& work, Block& block) {
  // A shared load can make the indices of others equal, as in `x(index(i))`.
  bool shared = true;
  for (int sweep = 0; shared && sweep < kMostSimplifySweeps; ++sweep) {
    propagateValues(work.context, block);
    forEachStmt(block, [&](Stmt& stmt) {
      for (Expr& index : stmt.indices) index = work.algebra.canonical(index);
      if (stmt.kind != StmtKind::For) return;
      for (Expr& bound : stmt.operands) bound = work.algebra.canonical(bound);
    });
    shared = LoadSharer(work).run(block);
  }
  removeDeadCode(block);
}

void simplifyStage(Workspace& work, Stage& stage) { simplify(work, stage.body); }

}  // namespace ndk::middle
