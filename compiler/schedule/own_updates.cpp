#include "compiler/schedule/own_updates.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/schedule/loops.h"

namespace ndk::schedule {
namespace {

using namespace ir;

bool isOwnUpdate(const Stmt& stmt) {
  return stmt.kind == StmtKind::Accumulate && !stmt.acrossItems;
}

std::vector<const Stmt*> accessesTo(const Block& block, ArrayId array) {
  std::vector<const Stmt*> accesses;
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.isAccess() && stmt.array == array) accesses.push_back(&stmt);
  });
  return accesses;
}

Expr updated(const Stmt& update, Expr old) {
  const Expr operand = update.operands[0];
  return convert(combined(update.combine, convert(old, operand.type()), operand), old.type());
}

class UpdateHolder {
 public:
  UpdateHolder(Workspace& work, const Nest& nest) : work_(work), axes_(nest.axes) {
    ExprSet changing = declaredIn(nest.body);
    for (const Dimension& axis : axes_) changing.insert(axis.index);
    for (const ArrayId array : arraysWritten(nest.body)) {
      if (work[array].isOutput && isDividedAmongItems(accessesTo(nest.body, array), changing))
        divided_.insert(array);
    }
  }

  void run(Block& block) {
    Block out;
    for (Stmt& stmt : block) {
      Block after;
      // A loop with a `break` is all that a scope holds.
      Stmt& loop = stmt.kind == StmtKind::Scope && stmt.body.size() == 1 ? stmt.body[0] : stmt;
      if (loop.isLoop()) {
        for (const ArrayId array : arraysWritten(loop.body)) {
          if (divided_.contains(array)) hold(loop, array, out, after);
        }
      }
      run(stmt.body);
      run(stmt.otherwise);
      if (!after.empty()) delayExits(stmt, out, after);
      out.push_back(std::move(stmt));
      append(out, std::move(after));
    }
    block = std::move(out);
  }

 private:
  /// True if, for each axis, every access has it in the same dim: then even an element that an item
  /// does not touch is no other item's.
  bool isDividedAmongItems(const std::vector<const Stmt*>& accesses, const ExprSet& changing) {
    return std::ranges::all_of(axes_, [&](const Dimension& axis) {
      return areSeparate(work_, accesses, axis.index, changing);
    });
  }

  /// Makes each jump out of `stmt` run `after` on its way.
  void delayExits(Stmt& stmt, Block& before, Block& after) {
    const std::set<int> labels = exitsFrom(stmt);
    if (labels.empty()) return;
    Context& context = work_.context;
    const Expr target = context.mutableVariable("exit", Type::Int32);
    before.push_back(makeLet(target, context.integer(0, Type::Int32)));
    stmt = makeScope(context.freshLabel(), {std::move(stmt)});
    expandStmts(stmt.body, [&](Stmt inner, Block& out) {
      if (inner.kind == StmtKind::Exit && labels.contains(inner.label)) {
        const int label = std::exchange(inner.label, stmt.label);
        out.push_back(makeAssign(target, context.integer(label, Type::Int32)));
      }
      out.push_back(std::move(inner));
    });
    for (const int label : labels) after.push_back(makeIf(eq(target, label), {makeExit(label)}));
  }

  bool canHold(const Stmt& loop, const std::vector<const Stmt*>& accesses) {
    ExprSet changing = declaredIn(loop.body);
    changing.insert(loop.results.begin(), loop.results.end());
    const Type type = computeTypeOf(work_[accesses[0]->array].type);
    return std::ranges::all_of(accesses, [&](const Stmt* access) {
      if (!isOwnUpdate(*access) || access->combine != accesses[0]->combine) return false;
      const Type operand = access->operands[0].type();
      const bool wrapsAlike = isInteger(type) && isInteger(operand) &&
                              access->combine != Combine::Min && access->combine != Combine::Max;
      // A product that started from 1 could overflow where the element's own would not.
      const bool mayReorder =
          !isFloat(partOf(type)) || (loop.reorder && access->combine != Combine::Mul);
      return (operand == type || wrapsAlike) && mayReorder &&
             std::ranges::none_of(access->indices,
                                  [&](Expr i) { return mentionsAny(i, changing); });
    });
  }

  void hold(Stmt& loop, ArrayId array, Block& before, Block& after) {
    const std::vector<const Stmt*> accesses = accessesTo(loop.body, array);
    if (accesses.empty() || !canHold(loop, accesses)) return;
    const Type type = computeTypeOf(work_[array].type);
    std::vector<std::pair<std::vector<Expr>, Expr>> held;
    forEachStmt(loop.body, [&](Stmt& stmt) {
      if (!stmt.isAccess() || stmt.array != array) return;
      auto found =
          std::ranges::find_if(held, [&](const auto& h) { return h.first == stmt.indices; });
      if (found == held.end()) {
        const Expr sum = work_.context.mutableVariable(work_[array].name, type);
        before.push_back(makeLet(sum, identityOf(work_.context, stmt.combine, type)));
        after.push_back(movedUpdate(work_, axes_, elementOf(stmt), stmt.combine, sum));
        found = held.emplace(held.end(), stmt.indices, sum);
      }
      work_.remark(stmt.site, "accumulated in a register, and written once after the loop");
      stmt = makeUpdate(found->second, stmt.combine, convert(stmt.operands[0], type));
    });
  }

  Workspace& work_;
  const std::vector<Dimension>& axes_;
  std::set<ArrayId> divided_;
};

}  // namespace

bool isAlwaysInside(Workspace& work, const std::vector<Dimension>& axes, Expr index, Expr extent) {
  const SplitIndex parts = work.algebra.split(index);
  if (parts.constant < 0 || parts.constant > kNarrowLimit) return false;
  const auto axis = std::ranges::find(axes, parts.base, &Dimension::index);
  if (axis == axes.end() && !parts.base.is(0)) return false;
  const Expr end = (axis == axes.end() ? work.integer(1) : axis->extent) + parts.constant;
  return work.assume.require(le(end, extent));
}

Stmt movedUpdate(Workspace& work, const std::vector<Dimension>& axes, Element element,
                 Combine combine, Expr value) {
  Expr exists = work.context.boolean(true);
  for (std::size_t dim = 0; dim < element.indices.size(); ++dim) {
    const Expr index = element.indices[dim], extent = work[element.array].shape[dim];
    if (!isAlwaysInside(work, axes, index, extent))
      exists = exists & le(0, index) & lt(index, extent);
  }
  Stmt update = makeAccumulate(std::move(element), combine, value);
  return exists.is(1) ? update : makeIf(exists, {update});
}

void holdOwnUpdates(Workspace& work, Nest& nest) {
  if (!anyStmt(nest.body, isOwnUpdate)) return;
  UpdateHolder(work, nest).run(nest.body);
  tidy(work, nest.body);
}

bool startFromInitialValue(Workspace& work, Nest& nest, ArrayId id) {
  const Array& array = work[id];
  const auto update = std::ranges::find_if(
      nest.body, [&](const Stmt& stmt) { return isOwnUpdate(stmt) && stmt.array == id; });
  if (update == nest.body.end() || accessesTo(nest.body, id).size() != 1) return false;
  std::vector<Dimension> unused = nest.axes;
  for (std::size_t dim = 0; dim < array.shape.size(); ++dim) {
    if (array.shape[dim].is(1)) continue;
    const auto axis = std::ranges::find(unused, update->indices[dim], &Dimension::index);
    if (axis == unused.end() || !work.assume.require(eq(axis->extent, array.shape[dim])))
      return false;
    unused.erase(axis);
  }
  if (!unused.empty()) return false;
  work.remark(update->site, "starts from the initial value, so the output needs no fill");
  *update = makeStore(elementOf(*update), updated(*update, array.initial));
  return true;
}

void expandOwnUpdate(Workspace& work, const Stmt& update, Block& out) {
  const Expr old = load(work, out, elementOf(update));
  const Expr value = define(out, old.name(), updated(update, old));
  out.push_back(makeStore(elementOf(update), value));
}

void expandOwnUpdates(Workspace& work, Nest& nest) {
  expandStmts(nest.body, [&](Stmt stmt, Block& out) {
    if (isOwnUpdate(stmt)) return expandOwnUpdate(work, stmt, out);
    out.push_back(std::move(stmt));
  });
}

}  // namespace ndk::schedule
