#include "compiler/transform/jam.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/uniformity.h"

namespace ndk::middle {
namespace {

using namespace ir;

class Jammer {
 public:
  Jammer(Workspace& work, const Block& block, Expr lane, int count)
      : work_(work), lanes_(static_cast<std::size_t>(count)) {
    for (int k = 0; k < count; ++k) lanes_[k][lane] = work.integer(k);
    ExprSet seeds{lane};
    std::set<ArrayId> written = arraysWritten(block);
    forEachStmt(block, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::Allocate) written.insert(stmt.array);
      // Items do not write shared memory: a `CooperativeCopy` does, between barriers.
      if (stmt.kind == StmtKind::Load && written.contains(stmt.array) &&
          work[stmt.array].space != Space::Shared)
        seeds.insert(stmt.results[0]);
      if (stmt.kind == StmtKind::Let) declared_.insert(stmt.results[0]);
    });
    varying_ = dependents(block, std::move(seeds));
  }

  Block run(const Block& block) {
    Block out;
    for (const Stmt& stmt : block) visit(stmt, out);
    return out;
  }

 private:
  /// False if one copy of `stmt` serves all the lanes.
  bool varies(const Stmt& stmt) const {
    if (stmt.kind == StmtKind::Assert) return mentionsAny(stmt.operands[0], varying_);
    if (stmt.isWrite() || stmt.kind == StmtKind::Print || stmt.kind == StmtKind::Allocate ||
        isIrregular(stmt))
      return true;
    if (stmt.target) return varying_.contains(stmt.target) || !declared_.contains(stmt.target);
    return mentionsAny(stmt.results, varying_) || mentionsAny(stmt.operands, varying_);
  }

  void visit(const Stmt& stmt, Block& out) {
    if (stmt.kind == StmtKind::CooperativeCopy) return out.push_back(stmt);
    if (!varies(stmt)) return share(stmt, out);
    if (!isConditionalStore(stmt) || !storesSideBySide(stmt.body)) return replicate(stmt, out);
    // Where every lane stores, the stores stand together, so that they can be vectorised.
    Expr all = work_.context.boolean(true);
    for (const ExprMap& lane : lanes_) all = all & substitute(stmt.operands[0], lane);
    Block singly;
    replicate(stmt, singly);
    out.push_back(makeIf(all, run(stmt.body), std::move(singly)));
  }

  bool storesSideBySide(const Block& stores) {
    return std::ranges::any_of(stores, [&](const Stmt& store) {
      const Expr offset = work_.offsetOf(store.array, store.indices);
      return work_.algebra.distance(substitute(offset, lanes_[1]), substitute(offset, lanes_[0])) ==
             1;
    });
  }

  /// A check that fails for every lane alike reports the first.
  void share(const Stmt& stmt, Block& out) {
    Stmt shared = stmt;
    for (Expr& index : shared.indices) index = substitute(index, lanes_[0]);
    if (stmt.kind == StmtKind::Assert)
      shared.operands.back() = substitute(stmt.operands.back(), lanes_[0]);
    shared.body = run(stmt.body);
    shared.otherwise = run(stmt.otherwise);
    out.push_back(std::move(shared));
  }

  void replicate(const Stmt& stmt, Block& out) {
    for (std::size_t k = 0; k < lanes_.size(); ++k) {
      if (stmt.kind == StmtKind::Allocate) {
        const Array local = work_[stmt.array];
        locals_[{stmt.array, k}] =
            work_.addArray(local.name, local.type, Space::Local, local.shape);
      }
      Block copy = copyFor(stmt, lanes_[k]);
      forEachStmt(copy, [&](Stmt& inner) {
        if (const auto own = locals_.find({inner.array, k}); own != locals_.end())
          inner.array = own->second;
      });
      append(out, std::move(copy));
    }
  }

  Block copyFor(const Stmt& stmt, ExprMap& lane) {
    Context& context = work_.context;
    if (!stmt.body.empty() || !stmt.otherwise.empty()) return freshCopy(context, {stmt}, lane);
    Block copy{stmt};
    substitute(copy, lane);
    for (Expr& result : copy[0].results) {
      result = lane[result] = result.isMutable()
                                  ? context.mutableVariable(result.name(), result.type())
                                  : context.variable(result.name(), result.type());
    }
    return copy;
  }

  std::map<std::pair<ArrayId, std::size_t>, ArrayId> locals_;  ///< Each lane's own copy.
  Workspace& work_;
  std::vector<ExprMap> lanes_;  ///< What each lane calls the variables that vary.
  ExprSet varying_;
  ExprSet declared_;
};

}  // namespace

bool isConditionalStore(const Stmt& stmt) {
  const auto isStore = [](const Stmt& inner) { return inner.kind == StmtKind::Store; };
  return stmt.kind == StmtKind::If && stmt.otherwise.empty() &&
         std::ranges::all_of(stmt.body, isStore);
}

Block jam(Workspace& work, const Block& block, Expr lane, int count) {
  if (count == 0) return {};
  if (count > 1) return Jammer(work, block, lane, count).run(block);
  Block single = block;
  substitute(single, {{lane, work.integer(0)}});
  return single;
}

}  // namespace ndk::middle
