#include "compiler/plan/small_sizes.h"

#include <algorithm>
#include <functional>

#include "compiler/analysis/axes.h"
#include "compiler/ir/printer.h"
#include "compiler/plan/amount_of_work.h"
#include "compiler/plan/axis_order.h"
#include "compiler/plan/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// True if some access steps through memory an element at a time along `axis`.
bool runsThroughMemory(Workspace& work, const Block& body, Expr axis) {
  return anyStmt(body, [&](const Stmt& stmt) {
    for (std::size_t dim = 0; stmt.isAccess() && dim < stmt.indices.size(); ++dim) {
      if (work.layoutOf(stmt.array).strides[dim].is(1) && mentions(stmt.indices[dim], axis))
        return true;
    }
    return false;
  });
}

/// True if items that differ only along `axis` may update one element, so that it becomes a loop.
bool isReduced(const Block& body, Expr axis) {
  return anyStmt(body, [&](const Stmt& stmt) {
    const auto usesAxis = [&](Expr index) { return mentions(index, axis); };
    return stmt.kind == StmtKind::Accumulate && stmt.contends &&
           std::ranges::none_of(stmt.indices, usesAxis);
  });
}

/// True if two neighbouring axes will become one, after which their own extents do not matter.
bool willMerge(Workspace& work, const Block& body, const Dimension& outer, const Dimension& inner) {
  const ExprSet both{outer.index, inner.index};
  const auto isShifted = [&](Expr index) {
    return !both.contains(index) && mentionsAny(index, both);
  };
  return !anyStmt(body, [&](const Stmt& stmt) {
    return std::ranges::any_of(stmt.indices, isShifted);
  }) && isFreeToMerge(work, body, outer, inner);
}

class SizeChooser {
 public:
  SizeChooser(Workspace& work, const Stage& stage)
      : work_(work), stage_(stage), thin_(work.isGpu() ? kMostThinGpuExtent : kMostThinCpuExtent) {}

  ExprMap unitSizes() {
    const Limit one = [] { return 1; };
    for (const Dimension& axis : stage_.axes) consider(axis.extent, one);
    for (const Array& array : work_.arrays) {
      for (const Expr extent : array.shape) consider(extent, one);
    }
    return chosen_;
  }

  ExprMap smallSizes() {
    const Limit ofBound = [&] { return hasManyItems(work_, stage_) ? kMostFixedLoopBound : thin_; };
    const Limit ofSize = [&] { return hasMuchWork(work_, stage_) ? kMostFixedSize : thin_; };
    forEachStmt(stage_.body, [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::For) return;
      for (const Expr bound : stmt.operands) consider(bound, ofBound, /*scalarsToo=*/true);
    });
    // An index such as `i + k` is no shift if the axis `k` has one item.
    if (std::ranges::any_of(stage_.axes, [](const Dimension& axis) { return axis.extent.is(1); })) {
      considerAxes(withoutUnitAxes(work_, stage_), ofSize);
    } else {
      considerAxes(stage_, ofSize);
    }
    ExprSet seen;
    forEachStmt(stage_.body, [&](const Stmt& stmt) {
      forEachUse(stmt, [&](Expr use) {
        forEachNode(use, seen, [&](Expr node) { considerArithmetic(node, ofSize); });
      });
      if (stmt.isAccess()) considerRow(stmt, ofSize);
    });
    return chosen_;
  }

 private:
  /// The largest value to fix. Working it out adds a guard, so that is put off until it matters.
  using Limit = std::function<int()>;

  /// Chooses the sizes in `expr` that are pinned already, or at most `limit()`.
  void consider(Expr expr, const Limit& limit, bool scalarsToo = false) {
    ExprSet seen;
    forEachNode(expr, seen, [&](Expr leaf) {
      const bool isScalar = leaf.op() == Op::Scalar && isInteger(leaf.type());
      if ((leaf.op() != Op::Size && !(isScalar && scalarsToo)) || chosen_.contains(leaf)) return;
      const int most = isScalar ? kMostFixedScalar : kMostFixedLoopBound;
      if (work_.assume.isPinned(leaf)) return choose(leaf, most);
      if (work_.request.fixesSmallSizes) choose(leaf, std::min(limit(), most));
    });
  }

  void choose(Expr leaf, int limit) {
    const int most = std::min(limit, work_.tuned("fixed_size", limit));
    const auto value = work_.assume.smallValue(convert(leaf, Type::Int64), most);
    if (!value) return;
    chosen_[leaf] = work_.context.integer(*value, leaf.type());
    work_.remark({Remark::FixedSize, SiteId::None, print(work_.request.kernel, leaf), *value});
  }

  /// Axes that will merge count as one. The outermost is a batch, whose size stays open, unless it
  /// is contiguous or reduced. Any other that is neither is fixed only if it is thin.
  void considerAxes(const Stage& stage, const Limit& ofRun) {
    const Limit ofOther = [&] { return thin_; };
    const std::vector<Dimension> axes = axesInMemoryOrder(work_, stage);
    for (auto end = axes.end(); end != axes.begin();) {
      auto first = end - 1;
      const Expr index = first->index;
      while (first != axes.begin() && willMerge(work_, stage.body, first[-1], *first)) --first;
      const Expr extent = work_.itemCount({first, end});
      const bool isRun =
          runsThroughMemory(work_, stage.body, index) || isReduced(stage.body, index);
      const Limit& limit = isRun ? ofRun : ofOther;
      if ((isRun || first != axes.begin()) &&
          (first + 1 == end || work_.assume.prefer(le(extent, limit())))) {
        consider(extent, limit);
      }
      end = first;
    }
  }

  /// Divisors, the extents of boundary modes, and sizes that are factors.
  void considerArithmetic(Expr node, const Limit& limit) {
    if (!isInteger(node.type())) return;
    const Op op = node.op();
    if ((op >= Op::Div && op <= Op::Mod) || op == Op::Remap) consider(node[1], limit);
    if (op != Op::Mul) return;
    for (const Expr factor : node.operands()) {
      if (factor.op() == Op::Size) consider(factor, limit);
    }
  }

  /// The length of a row that no axis runs along.
  void considerRow(const Stmt& access, const Limit& limit) {
    const auto isAxis = [&](Expr node) {
      return std::ranges::count(stage_.axes, node, &Dimension::index) != 0;
    };
    for (std::size_t dim = 0; access.indices.size() > 1 && dim < access.indices.size(); ++dim) {
      if (work_.layoutOf(access.array).strides[dim].is(1) && !anyNode(access.indices[dim], isAxis))
        consider(work_[access.array].shape[dim], limit);
    }
  }

  Workspace& work_;
  const Stage& stage_;
  int thin_;
  ExprMap chosen_;
};

}  // namespace

ExprMap chooseUnitSizes(Workspace& work, const Stage& stage) {
  return SizeChooser(work, stage).unitSizes();
}

ExprMap chooseSmallSizes(Workspace& work, const Stage& stage) {
  return work.assume.isInformed() ? SizeChooser(work, stage).smallSizes() : ExprMap();
}

}  // namespace ndk::middle
