#include "compiler/transform/insert_checks.h"

#include <algorithm>

#include "compiler/analysis/nest_sharing.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/transform/drop_size_checks.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

using safety::Settlement;

/// Puts one access in range.
class AccessChecker {
 public:
  AccessChecker(Workspace& work, const std::vector<Dimension>& axes, Stmt access)
      : work_(work),
        axes_(axes),
        array_(work[access.array]),
        modes_(work.request.kernel.modesOf(access)),
        access_(std::move(access)),
        original_(access_.indices),
        valid_(work.context.boolean(true)),
        inside_(valid_) {
    for (std::size_t dim = 0; dim < original_.size(); ++dim) settle(dim);
  }

  void emit(Block& out) {
    if (!valid_.is(1)) {
      out.push_back(makeAssert(valid_, access_.site));
      out.back().array = access_.array;
      out.back().indices = original_;
    }
    const Expr happens = valid_ & inside_;
    if (happens.is(1)) {
      out.push_back(std::move(access_));
    } else if (access_.results.empty()) {
      out.push_back(makeIf(happens, {std::move(access_)}));
    } else {
      emitRead(happens, out);
    }
  }

 private:
  void settle(std::size_t dim) {
    const safety::IndexFacts& facts = work_.facts[access_.site].indices[dim];
    const Boundary mode = modes_[dim];
    const Expr index = original_[dim], extent = array_.shape[dim];
    const bool isInRange = facts.settlement == Settlement::Proved ||
                           (facts.settlement == Settlement::AtLaunch && mode == Boundary::None);
    if (isInRange && !access_.isWrite())
      access_.indices[dim] = asBoundaryMode(work_, axes_, index, extent);
    if (isInRange) return;
    if (mode == Boundary::Constant) {
      inside_ = inside_ & isInside(index, extent);
      access_.indices[dim] = remap(Boundary::Nearest, index, extent);
    } else if (mode != Boundary::None) {
      access_.indices[dim] = remap(mode, index, extent);
      const bool mayBeEmpty = facts.settlement == Settlement::InKernel;
      if (mayBeEmpty && !work_.assume.require(lt(0, extent))) valid_ = valid_ & lt(0, extent);
    } else if (facts.settlement == Settlement::InKernel) {
      if (facts.safeWhen && work_.assume.require(facts.safeWhen)) {
        work_.remark({Remark::CheckDropped, access_.site});
        return;
      }
      valid_ = valid_ & isInside(index, extent);
      checked_.push_back(dim);
    }
  }

  /// The array's own value may have had a small size put into it.
  Expr outside() const {
    return work_.request.kernel[access_.site].modes ? modes_.outside : array_.outside;
  }

  /// An atomic, and a load from an array that may have no element 0, need a branch.
  void emitRead(Expr happens, Block& out) {
    const Expr result = access_.results[0];
    const Expr read = access_.results[0] = work_.context.variable(result.name(), result.type());
    const Expr otherwise = inside_.is(1) ? work_.context.integer(0, result.type()) : outside();
    const auto isFilled = [&](Expr extent) { return work_.assume.require(lt(0, extent)); };
    // Another thread may be writing the element that a local's load would fall back on.
    const bool mayBeShared = array_.space == Space::Local && mayShareNests(work_);
    if (access_.kind == StmtKind::Load && !mayBeShared &&
        std::ranges::all_of(array_.shape, isFilled)) {
      for (const std::size_t dim : checked_) {
        const Expr index = original_[dim];
        access_.indices[dim] = select(isInside(index, array_.shape[dim]), index, work_.integer(0));
      }
      out.push_back(std::move(access_));
      out.push_back(makeLet(result, select(inside_, read, otherwise)));
      return;
    }
    const Expr cell = work_.context.mutableVariable(result.name(), result.type());
    out.push_back(makeLet(cell, otherwise));
    out.push_back(makeIf(happens, {std::move(access_), makeAssign(cell, read)}));
    out.push_back(makeLet(result, cell));
  }

  Workspace& work_;
  const std::vector<Dimension>& axes_;
  const Array& array_;
  Modes modes_;
  Stmt access_;
  std::vector<Expr> original_;        ///< The indices before they were put in range.
  std::vector<std::size_t> checked_;  ///< The dims whose indices may fail.
  Expr valid_;                        ///< False if the call fails.
  Expr inside_;                       ///< False if the load gives the array's outside value.
};

/// An index that is the same for all items is not worth the registers that naming one takes.
struct Item {
  Expr number;  ///< Null if the code does not keep it.
  Uniformity uniformity;

  bool decides(Expr condition) const { return mentionsAny(condition, uniformity.varying); }
};

Item itemOf(const Block& body) {
  Item item;
  ExprSet axes, seen;
  forEachStmt(body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Keep || stmt.text.empty()) return;
    item.number = stmt.operands[0];
    forEachNode(item.number, seen, [&](Expr node) {
      if (node.op() == Op::Variable) axes.insert(node);
    });
  });
  if (item.number) item.uniformity = analyseUniformity(body, axes, Execution::Lockstep);
  return item;
}

}  // namespace

Expr asBoundaryMode(Workspace& work, const std::vector<Dimension>& axes, Expr index, Expr extent) {
  if ((index.op() == Op::Rem || index.op() == Op::Mod) && index[1] == extent) {
    const SplitIndex less = work.algebra.split(index[0] - extent);
    const bool addsExtent = !extent.integer() &&
                            std::ranges::count(axes, less.base, &Dimension::index) != 0 &&
                            less.constant > -kNarrowLimit && less.constant < kNarrowLimit;
    return remap(Boundary::Wrap, addsExtent ? less.base + less.constant : index[0], extent);
  }
  const auto isLimit = [&](Op op, Expr bound) {
    return op == Op::Max ? bound.is(0) : op == Op::Min && work.algebra.distance(extent, bound) == 1;
  };
  Expr inner = index;
  while (inner.operands().size() == 2 &&
         (isLimit(inner.op(), inner[0]) || isLimit(inner.op(), inner[1]))) {
    inner = inner[isLimit(inner.op(), inner[1]) ? 0 : 1];
  }
  return inner == index ? index : remap(Boundary::Nearest, inner, extent);
}

void insertChecks(Workspace& work, Stage& stage) {
  const Item item = itemOf(stage.body);
  const auto check = [&](Stmt stmt, Block& out) {
    if (stmt.isAccess() && stmt.site != SiteId::None)
      return AccessChecker(work, stage.axes, std::move(stmt)).emit(out);
    if (stmt.kind != StmtKind::Keep && !isSettledSizeCheck(work, stmt))
      out.push_back(std::move(stmt));
  };
  expandStmts(stage.body, [&](Stmt stmt, Block& out) {
    const std::size_t first = out.size();
    const bool isAccess = stmt.isAccess();
    check(std::move(stmt), out);
    if (!item.number || first == out.size() || out[first].kind != StmtKind::Assert) return;
    if (!isAccess || item.decides(out[first].operands[0]))
      out[first].operands.push_back(item.number);
  });
  simplify(work, stage.body);
}

}  // namespace ndk::middle
