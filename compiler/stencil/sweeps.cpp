#include "compiler/stencil/sweeps.h"

#include "compiler/analysis/loops.h"
#include "compiler/transform/straighten.h"

namespace ndk::middle {
namespace {

using namespace ir;

using safety::Settlement;

/// Few tiles meet a box that is so thin.
constexpr std::int64_t kThickestThinBox = 16;

/// The loops that `code` starts with, and that run over items; and what they hold.
std::pair<std::vector<Stmt>, Block> peelAxes(const Workspace& work, Block code) {
  std::vector<Stmt> axes;
  const auto isAxis = [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::For || stmt.site == SiteId::None) return false;
    const std::optional<safety::AxisFacts>& axis = work.facts[stmt.site].axis;
    return axis && axis->role == safety::AxisRole::Parallel;
  };
  while (code.size() == 1 && isAxis(code[0])) {
    Block inner = std::exchange(code[0].body, {});
    axes.push_back(std::move(code[0]));
    code = std::move(inner);
  }
  return {std::move(axes), std::move(code)};
}

class NestReader {
 public:
  NestReader(Workspace& work, const Kernel& kernel, Stencil& stencil)
      : work_(work), kernel_(kernel), stencil_(stencil) {}

  Obstacle run(Block code) {
    std::tie(axes_, sweep_.code) = peelAxes(work_, std::move(code));
    if (!makePlain(work_, kernel_, sweep_.code)) return Remark{Remark::NoStencil};
    std::vector<Stmt*> stores;
    forEachStmt(sweep_.code, [&](Stmt& stmt) {
      if (stmt.isWrite()) stores.push_back(&stmt);
    });
    if (stores.empty() || stores[0]->indices.empty()) return Remark{Remark::NoStencil};
    const std::vector<Expr> indices = stores[0]->indices;
    if (stencil_.cell.empty()) {
      while (stencil_.cell.size() < indices.size()) stencil_.cell.push_back(work_.newIndex("cell"));
    }
    for (const Stmt* store : stores) {
      if (store->indices != indices || indices.size() != stencil_.cell.size() || wraps(*store))
        return obstacleAbout(Remark::NotNeighbour, kernel_[store->array].name);
    }
    for (std::size_t dim = 0; dim < indices.size(); ++dim) {
      if (!place(dim, indices[dim]))
        return obstacleAbout(Remark::NotNeighbour, kernel_[stores[0]->array].name);
    }
    if (values_.size() != axes_.size()) return Remark{Remark::NoStencil};
    for (Stmt* store : stores)
      *store = makeStore({store->array, stencil_.cell}, store->operands[0]);
    substitute(sweep_.code, values_);
    if (!onStride_.is(1)) sweep_.code = {makeIf(onStride_, std::move(sweep_.code))};
    stencil_.sweeps.push_back(std::move(sweep_));
    return {};
  }

 private:
  bool wraps(const Stmt& store) const {
    const auto& indices = work_.facts[store.site].indices;
    return std::ranges::any_of(indices, [&](const safety::IndexFacts& index) {
      return index.settlement != Settlement::Proved &&
             kernel_.modesOf(store)[&index - indices.data()] != Boundary::None;
    });
  }

  bool isModest(Expr size) { return isWithin(work_, size, kNarrowLimit); }

  /// Gives false unless `index` is a size, or that plus an axis which no other dim has.
  bool place(std::size_t dim, Expr index) {
    const auto axis = std::ranges::find_if(
        axes_, [&](const Stmt& each) { return mentions(index, each.results[0]); });
    if (axis == axes_.end()) {
      sweep_.box.push_back({index, work_.algebra.canonical(index + 1)});
      sweep_.thinDims.push_back(dim);
      return isModest(index);
    }
    const Expr shift = work_.algebra.canonical(index - axis->results[0]);
    const Expr begin = axis->operands[0], end = endOf(*axis), step = axis->operands[2];
    if (step.integer().value_or(0) <= 0 || !isModest(shift) || !isModest(begin) || !isModest(end) ||
        !values_.emplace(axis->results[0], stencil_.cell[dim] - shift).second)
      return false;
    sweep_.box.push_back(
        {work_.algebra.canonical(begin + shift), work_.algebra.canonical(end + shift)});
    if (work_.algebra.distance(end, begin).value_or(kNarrowLimit) <= kThickestThinBox)
      sweep_.thinDims.push_back(dim);
    onStride_ = onStride_ & eq(mod(stencil_.cell[dim] - sweep_.box.back().begin, step), 0);
    return true;
  }

  Workspace& work_;
  const Kernel& kernel_;
  Stencil& stencil_;
  std::vector<Stmt> axes_;
  Sweep sweep_;
  ExprMap values_;  ///< Of the axes.
  Expr onStride_ = work_.context.boolean(true);
};

}  // namespace

bool makePlain(Workspace& work, const Kernel& kernel, Block& code) {
  if (!straighten(work, kernel, code)) return false;
  const auto cannotFail = [&](const Stmt& access) {
    const auto& indices = work.facts[access.site].indices;
    for (std::size_t dim = 0; dim < indices.size(); ++dim) {
      // The cells of a halo compute with stale values, which no promise of `@unchecked` covers.
      if (indices[dim].settlement != Settlement::InKernel &&
          indices[dim].settlement != Settlement::Unchecked)
        continue;
      const bool hasMode = kernel.modesOf(access)[dim] != Boundary::None;
      const Expr safeWhen =
          hasMode ? lt(0, kernel[access.array].shape[dim]) : indices[dim].safeWhen;
      if (!safeWhen || !work.assume.require(safeWhen)) return false;
    }
    return true;
  };
  return !anyStmt(code, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Load || stmt.kind == StmtKind::Store) return !cannotFail(stmt);
    return stmt.kind != StmtKind::Let && stmt.kind != StmtKind::Assign &&
           stmt.kind != StmtKind::If && stmt.kind != StmtKind::Keep;
  });
}

Obstacle addNest(Workspace& work, const Kernel& kernel, Block code, Stencil& stencil) {
  return NestReader(work, kernel, stencil).run(std::move(code));
}

void keepWithin(Extent& extent, const Extent& other) {
  extent =
      extent.begin ? Extent{max(extent.begin, other.begin), min(extent.end, other.end)} : other;
}

}  // namespace ndk::middle
