#include "compiler/derivative/updates.h"

#include <algorithm>
#include <utility>

#include "compiler/derivative/activity.h"
#include "compiler/derivative/elements.h"
#include "compiler/derivative/program_form.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/user_operators.h"

namespace ndk::derivative {
namespace {

using namespace ir;

class Expander {
 public:
  explicit Expander(Draft& draft) : draft_(draft), activity_(draft) {}

  void run() {
    Kernel& kernel = draft_.kernel;
    orderItems(kernel.body);
    keepInVariables(kernel.body);
    expandUserUpdates(kernel.operators, kernel.body);
    inlineOperators(draft_.context(), kernel.operators, kernel.body);
    kernel.operators.clear();
    expandStmts(kernel.body, [&](Stmt stmt, Block& out) {
      mustExpand(stmt) ? expand(stmt, out) : void(out.push_back(std::move(stmt)));
    });
  }

 private:
  bool mustExpand(const Stmt& stmt) const {
    if (stmt.kind != StmtKind::Accumulate && stmt.kind != StmtKind::Atomic) return false;
    if (stmt.combine == Combine::User) return true;
    const bool isActive = activity_.isActive(stmt.array) || kept_.contains(stmt.array);
    return isActive && hasDerivative(draft_.kernel[stmt.array].type) &&
           (stmt.combine != Combine::Add || stmt.kind == StmtKind::Atomic);
  }

  std::set<ArrayId> arraysToExpand(const Stmt& stmt) const {
    const std::set<ArrayId> outer = outerArraysWritten(stmt.body);
    std::set<ArrayId> arrays;
    forEachStmt(stmt.body, [&](const Stmt& inner) {
      if (mustExpand(inner) && outer.contains(inner.array)) arrays.insert(inner.array);
    });
    return arrays;
  }

  /// The axes along which items may share an update that must be expanded.
  ExprSet sharedAxesOf(const Stmt& nest) const {
    const std::vector<const Stmt*> axes = draft_.kernel.axesFrom(nest);
    ExprSet shared;
    for (const ArrayId array : arraysToExpand(nest)) {
      const std::vector<Path> paths = pathsTo(nest.body, array);
      const auto mayMeet = [&](const Path& path) {
        return path.access->isAtomic() || draft_.contending.contains(path.access->site);
      };
      if (std::ranges::none_of(paths, mayMeet)) continue;
      const ExprSet told = toldBy(commonIndices(draft_, paths), axes);
      for (const Stmt* axis : axes) {
        if (!told.contains(axis->results[0])) shared.insert(axis->results[0]);
      }
      if (told.size() < axes.size()) refuseOrderedAtomics(paths);
    }
    return shared;
  }

  void refuseOrderedAtomics(const std::vector<Path>& paths) const {
    for (const Path& path : paths) {
      if (!path.access->isAtomic()) continue;
      throw Refusal{draft_.rangeOf(*path.access),
                    "what this atomic does depends on the order of the items",
                    "write an accumulation such as `+=`, or mark the axes `serial`"};
    }
  }

  void orderItems(Block& block) {
    for (Stmt& stmt : block) {
      const ExprSet shared = draft_.isNest(stmt) ? sharedAxesOf(stmt) : ExprSet();
      const auto isShared = [&](const Stmt& axis) { return shared.contains(axis.results[0]); };
      // The first axis becomes a plain loop, and the others are then a nest of their own.
      if (!shared.empty() && !moveAxesInside(draft_, stmt, isShared))
        stmt.site = draft_.siteAt(stmt.site);
      orderItems(stmt.body);
      orderItems(stmt.otherwise);
    }
  }

  /// A loop that updates one element does so in a local of its own, which becomes a variable.
  void keepInVariables(Block& block) {
    for (Stmt& stmt : std::exchange(block, {})) {
      Block after;
      if (stmt.isLoop() && !draft_.isNest(stmt)) {
        for (const ArrayId array : arraysToExpand(stmt)) keepInVariable(stmt, array, block, after);
      }
      const std::set<ArrayId> sharedOutside = shared_;
      if (draft_.isNest(stmt)) {
        nests_.push_back(&stmt);
        shared_.merge(arraysWithSharedWrites(stmt));
      }
      keepInVariables(stmt.body);
      keepInVariables(stmt.otherwise);
      if (!nests_.empty() && nests_.back() == &stmt) nests_.pop_back();
      shared_ = sharedOutside;
      block.push_back(std::move(stmt));
      append(block, std::move(after));
    }
  }

  /// Storing a kept element back could undo another item's write to one of these.
  std::set<ArrayId> arraysWithSharedWrites(const Stmt& nest) const {
    const std::vector<const Stmt*> axes = draft_.kernel.axesFrom(nest);
    std::set<ArrayId> arrays = outerArraysWritten(axes.back()->body);
    std::erase_if(arrays, [&](ArrayId array) {
      std::vector<Path> writes = pathsTo(nest.body, array);
      std::erase_if(writes, [](const Path& path) { return !path.access->isWrite(); });
      return toldBy(commonIndices(draft_, writes), axes).size() == axes.size();
    });
    return arrays;
  }

  void keepInVariable(Stmt& loop, ArrayId array, Block& before, Block& after) {
    const Slab slab(draft_, loop, array);
    const bool isScalar =
        draft_[array].shape.empty() && std::ranges::count(draft_.outputs, array) == 0;
    if (!slab.shape().empty() || isScalar || !slab.isOwnedBy(nests_) || shared_.contains(array) ||
        !exitsFrom(loop).empty())
      return;
    const Slab::Home home{slab.addLocal()};
    kept_.insert(home.array);
    before.push_back(makeAllocate(home.array));
    append(before, slab.copy(home, {}));
    slab.redirect(loop.body, home);
    append(after, slab.copy({}, home));
  }

  Expr updated(const Stmt& stmt, Expr old) const {
    const Expr operand = stmt.operands[0];
    if (stmt.combine == Combine::Exchange) return operand;
    if (stmt.combine == Combine::CompareExchange) {
      throw Refusal{draft_.rangeOf(stmt), "`atomicCAS` compares the bits of a float",
                    "write the comparison and the assignment out"};
    }
    const Type type = computeTypeOf(operand.type());
    return convert(combined(stmt.combine, convert(old, type), convert(operand, type)), old.type());
  }

  void expand(const Stmt& stmt, Block& out) {
    const Expr old = draft_.load(elementOf(stmt), out);
    if (!stmt.results.empty()) out.push_back(makeLet(stmt.results[0], old));
    out.push_back(
        makeStore({stmt.array, stmt.indices, draft_.copyOf(stmt.site)}, updated(stmt, old)));
  }

  Draft& draft_;
  Activity activity_;
  std::vector<const Stmt*> nests_;
  std::set<ArrayId> shared_;  ///< The `arraysWithSharedWrites` of `nests_`.
  std::set<ArrayId> kept_;
};

}  // namespace

void expandUpdates(Draft& draft) { Expander(draft).run(); }

}  // namespace ndk::derivative
