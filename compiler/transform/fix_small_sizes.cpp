#include "compiler/transform/fix_small_sizes.h"

#include <algorithm>
#include <functional>
#include <span>

#include "compiler/analysis/axes.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/ir/printer.h"
#include "compiler/transform/order_axes.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr int kMostFixedSize = 32;
constexpr int kMostFixedLoopBound = 64;
constexpr int kMostFixedScalar = 16;

/// A call whose dims are all small has no more items than this, unless they are many.
constexpr int kFewItems = 64 * 64;

/// Nor has it more work than this, which takes far less time than compiling does.
constexpr int kModestWork = 1 << 21;

/// Up to this, an axis is folded into its items, whatever the rest of the call is like.
int mostThin(const Workspace& work) { return work.isGpu() ? 4 : 7; }

class SizeFixer {
 public:
  SizeFixer(Workspace& work, Stage& stage) : work_(work), stage_(stage) {}

  /// Fixes the sizes in `expr` that are at most `limit()`.
  void consider(Expr expr, const std::function<int()>& limit, bool scalarsToo = false) {
    ExprSet seen;
    forEachNode(expr, seen, [&](Expr leaf) {
      const bool isScalar = leaf.op() == Op::Scalar && isInteger(leaf.type());
      if ((leaf.op() != Op::Size && !(isScalar && scalarsToo)) || constants_.contains(leaf)) return;
      const int usual = isScalar ? kMostFixedScalar : kMostFixedLoopBound;
      if (work_.assume.isPinned(leaf)) return fix(leaf, usual);
      if (work_.request.fixesSmallSizes) fix(leaf, std::min(limit(), usual));
    });
  }

  bool apply() {
    if (constants_.empty()) return false;
    const auto fix = [&](Expr& expr) {
      if (expr) expr = substitute(expr, constants_);
    };
    substitute(stage_.body, constants_);
    for (Dimension& axis : stage_.axes) fix(axis.extent);
    for (Layout& layout : work_.layouts) std::ranges::for_each(layout.strides, fix);
    for (Array& array : work_.arrays) {
      std::ranges::for_each(array.shape, fix);
      fix(array.initial);
      fix(array.outside);
    }
    return true;
  }

 private:
  void fix(Expr leaf, int limit) {
    const int most = std::min(limit, work_.tuned("fixed_size", limit));
    const auto value = work_.assume.smallValue(convert(leaf, Type::Int64), most);
    if (!value) return;
    constants_[leaf] = work_.context.integer(*value, leaf.type());
    work_.remark({Remark::FixedSize, SiteId::None, print(work_.request.kernel, leaf), *value});
  }

  Workspace& work_;
  Stage& stage_;
  ExprMap constants_;
};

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
  SizeChooser(Workspace& work, Stage& stage) : work_(work), stage_(stage), fixer_(work, stage) {}

  bool run() {
    forEachStmt(stage_.body, [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::For) return;
      for (const Expr bound : stmt.operands)
        fixer_.consider(bound, [&] { return loopLimit(kMostFixedLoopBound); }, true);
    });
    considerAxes();
    considerArithmetic();
    return fixer_.apply();
  }

 private:
  int loopLimit(int most) {
    return work_.assume.prefer(lt(kFewItems, work_.itemCount(stage_.axes))) ? most
                                                                            : mostThin(work_);
  }

  int sizeLimit() {
    const Expr total = work_.itemCount(stage_.axes) * typicalWork(work_, stage_.axes, stage_.body);
    return work_.assume.prefer(lt(kModestWork, total)) ? kMostFixedSize : mostThin(work_);
  }

  /// Axes that will merge count as one. The outermost is a batch, unless it is reduced.
  void considerAxes() {
    Stage ordered = stage_;
    orderAxes(work_, ordered);
    const std::vector<Dimension>& axes = ordered.axes;
    for (std::size_t end = axes.size(); end > 0;) {
      std::size_t first = end - 1;
      while (first > 0 && willMerge(work_, ordered.body, axes[first - 1], axes[first])) --first;
      const Expr index = axes[end - 1].index;
      const Expr extent = work_.itemCount({axes.begin() + static_cast<std::ptrdiff_t>(first),
                                           axes.begin() + static_cast<std::ptrdiff_t>(end)});
      if (runsThroughMemory(work_, ordered.body, index) || isReduced(ordered.body, index)) {
        considerWhole(extent, first + 1 < end, [&] { return sizeLimit(); });
      } else if (first > 0) {
        considerWhole(extent, first + 1 < end, [&] { return mostThin(work_); });
      }
      end = first;
    }
  }

  void considerWhole(Expr extent, bool isProduct, const std::function<int()>& limit) {
    if (!isProduct || work_.assume.prefer(le(extent, limit()))) fixer_.consider(extent, limit);
  }

  /// Divisors, and the lengths of rows that no axis runs along.
  void considerArithmetic() {
    const auto limit = [&] { return sizeLimit(); };
    ExprSet seen;
    forEachStmt(stage_.body, [&](const Stmt& stmt) {
      forEachUse(stmt, [&](Expr use) {
        forEachNode(use, seen, [&](Expr node) {
          const bool divides = node.op() >= Op::Div && node.op() <= Op::Mod;
          const bool scales = node.op() == Op::Mul && isInteger(node.type());
          if ((divides || node.op() == Op::Remap) && isInteger(node.type()))
            fixer_.consider(node[1], limit);
          for (const Expr factor : scales ? node.operands() : std::span<const Expr>()) {
            if (factor.op() == Op::Size) fixer_.consider(factor, limit);
          }
        });
      });
      if (stmt.isAccess()) considerRow(stmt, limit);
    });
  }

  void considerRow(const Stmt& access, const std::function<int()>& limit) {
    const auto isAxis = [&](Expr node) {
      return std::ranges::count(stage_.axes, node, &Dimension::index) != 0;
    };
    for (std::size_t dim = 0; access.indices.size() > 1 && dim < access.indices.size(); ++dim) {
      if (work_.layoutOf(access.array).strides[dim].is(1) && !anyNode(access.indices[dim], isAxis))
        fixer_.consider(work_[access.array].shape[dim], limit);
    }
  }

  Workspace& work_;
  Stage& stage_;
  SizeFixer fixer_;
};

}  // namespace

void fixUnitSizes(Workspace& work, Stage& stage) {
  SizeFixer fixer(work, stage);
  const auto one = [] { return 1; };
  for (const Dimension& axis : stage.axes) fixer.consider(axis.extent, one);
  for (const Array& array : work.arrays) {
    for (const Expr extent : array.shape) fixer.consider(extent, one);
  }
  fixer.apply();
}

void fixSmallSizes(Workspace& work, Stage& stage) {
  if (work.assume.isInformed() && SizeChooser(work, stage).run()) simplify(work, stage.body);
}

}  // namespace ndk::middle
