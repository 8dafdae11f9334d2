#include "compiler/stencil/stencil.h"

#include "compiler/analysis/loops.h"
#include "compiler/ir/whole_arrays.h"
#include "compiler/stencil/reads.h"
#include "compiler/stencil/stencil_flow.h"
#include "compiler/stencil/sweeps.h"
#include "compiler/transform/place_locals.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr std::size_t kMostDims = 3;

class Finder {
 public:
  Finder(Workspace& work, const Kernel& kernel) : work_(work), kernel_(kernel) {}

  Stencil run(const Stmt& loop) {
    Obstacle obstacle =
        assignedBy(loop).empty() && !jumpsOut(loop) ? addAll(loop.body) : Remark{Remark::NoStencil};
    if (!obstacle) obstacle = findFields();
    if (!obstacle && splitsLocal(loop)) obstacle = Remark{Remark::NoStencil};
    if (!obstacle) obstacle = lowerReads(work_, kernel_, stencil_);
    if (!obstacle) obstacle = findDims();
    if (obstacle) return {obstacle};
    traceStep(work_, kernel_, stencil_);
    return std::move(stencil_);
  }

 private:
  Obstacle addAll(const Block& block) {
    // Scalar code that writes is a nest of one item, together with the loads that it needs.
    const auto isPiece = [&](const Stmt& stmt) {
      return stmt.kind == StmtKind::Part || kernel_.nestOf(stmt) != 0 ||
             isFieldAllocation(stmt, block) || (stmt.kind == StmtKind::For && hasEffects(stmt));
    };
    for (auto first = block.begin(); first != block.end();) {
      const auto last = isPiece(*first) ? first + 1 : std::find_if(first, block.end(), isPiece);
      if (const Obstacle obstacle =
              isPiece(*first) ? add(*first) : addScalarCode(Block(first, last)))
        return obstacle;
      first = last;
    }
    return {};
  }

  bool isFieldAllocation(const Stmt& stmt, const Block& block) const {
    const auto isNestOverIt = [&](const Stmt& user) {
      const bool isNest = kernel_.hasNestIn(user) || user.kind == StmtKind::Swap;
      return isNest && anyStmt(user, [&](const Stmt& inner) {
               return inner.array == stmt.array || inner.otherArray == stmt.array;
             });
    };
    return stmt.kind == StmtKind::Allocate && !kernel_[stmt.array].shape.empty() &&
           (!constantBytes(kernel_[stmt.array]) || std::ranges::any_of(block, isNestOverIt));
  }

  Obstacle add(const Stmt& stmt) {
    if (stmt.kind == StmtKind::Part) return addAll(stmt.body);
    if (stmt.kind == StmtKind::Allocate) {
      stencil_.fields[stmt.array].isLocal = true;
      stencil_.sweeps.push_back(
          {.kind = Sweep::Kind::Clear, .field = stmt.array, .isZeroed = needsZeros(work_, stmt)});
      return {};
    }
    if (const std::optional<Stmt> swap = asSwap(kernel_, stmt)) {
      stencil_.sweeps.push_back(
          {.kind = Sweep::Kind::Swap, .field = swap->array, .otherField = swap->otherArray});
      return {};
    }
    return addNest(work_, kernel_, {stmt}, stencil_);
  }

  /// Each write ends a nest. What comes after the last is the same for every cell.
  Obstacle addScalarCode(Block code) {
    Block pending;
    for (Stmt& stmt : code) {
      const bool writes = hasEffects(stmt) && !outerArraysWritten({stmt}).empty();
      pending.push_back(std::move(stmt));
      if (!writes) continue;
      ofNests_.merge(declaredIn(pending));
      if (const Obstacle obstacle = addNest(work_, kernel_, std::exchange(pending, {}), stencil_))
        return obstacle;
    }
    if (pending.empty()) return {};
    return addUniform(std::move(pending));
  }

  /// Later sweeps may use any variable of `code`, even one that simplifying it does away with.
  Obstacle addUniform(Block code) {
    std::vector<Expr> variables;
    for (const Stmt& stmt : code) {
      if (!stmt.isLoop() && !stmt.results.empty()) variables.push_back(stmt.results[0]);
    }
    code.push_back({.kind = StmtKind::Keep, .operands = variables});
    if (!makePlain(work_, kernel_, code)) return Remark{Remark::NoStencil};
    const std::vector<Expr> values = std::move(code.back().operands);
    code.pop_back();
    if (hasEffects(code)) return Remark{Remark::NoStencil};
    const ExprSet declared = declaredIn(code);
    for (std::size_t k = 0; k < variables.size(); ++k) {
      if (!declared.contains(variables[k])) {
        code.push_back(makeLet(variables[k], values[k]));
      } else if (variables[k].isMutable() && values[k] != variables[k]) {
        code.push_back(makeAssign(variables[k], values[k]));
      }
    }
    stencil_.sweeps.push_back({.kind = Sweep::Kind::Uniform, .code = std::move(code)});
    return {};
  }

  Obstacle findFields() {
    for (const Sweep& sweep : stencil_.sweeps) {
      std::set<ArrayId> written = arraysWritten(sweep.code);
      written.insert({sweep.field, sweep.otherField});
      written.erase(ArrayId::None);
      for (const ArrayId array : written) stencil_.fields[array].isWritten = true;
    }
    const std::size_t rank = stencil_.cell.size();
    const auto fits = [&](const auto& entry) {
      const std::vector<Expr>& shape = kernel_[entry.first].shape;
      return shape.size() == rank && std::ranges::all_of(shape, isSizeExpr);
    };
    if (rank == 0 || rank > kMostDims || !std::ranges::all_of(stencil_.fields, fits) ||
        !keepsValuesApart())
      return Remark{Remark::NoStencil};
    stencil_.dims.resize(rank);
    stencil_.isNearEdge = work_.context.variable("near_edge", Type::Bool);
    return {};
  }

  /// No sweep may use a variable of a nest before it, nor a nest change one of uniform code, nor
  /// uniform code load a field.
  bool keepsValuesApart() const {
    for (const Sweep& sweep : stencil_.sweeps) {
      ExprSet ofNests = ofNests_;
      for (const Expr own : declaredIn(sweep.code)) ofNests.erase(own);
      const bool isNest = sweep.kind == Sweep::Kind::Nest;
      const bool mixes = anyStmt(sweep.code, [&](const Stmt& stmt) {
        return usesAny(stmt, ofNests) || (stmt.target && ofNests.contains(stmt.target)) ||
               (!isNest && stencil_.isField(stmt.array));
      });
      if (mixes || (isNest && !assignedBy(makeGroup(work_.context, sweep.code)).empty()))
        return false;
    }
    return true;
  }

  /// True if a sweep uses a local array of `loop` that is neither a field nor its own.
  bool splitsLocal(const Stmt& loop) const {
    return anyStmt(loop.body, [&](const Stmt& local) {
      const auto borrows = [&](const Sweep& sweep) {
        return arraysLoaded(sweep.code).contains(local.array) &&
               !arraysChangedBy(sweep.code).contains(local.array);
      };
      return local.kind == StmtKind::Allocate && !stencil_.isField(local.array) &&
             std::ranges::any_of(stencil_.sweeps, borrows);
    });
  }

  Obstacle findDims() {
    for (std::size_t dim = 0; dim < stencil_.dims.size(); ++dim) {
      StencilDim& along = stencil_.dims[dim];
      for (const auto& [array, field] : stencil_.fields) {
        const Expr extent = kernel_[array].shape[dim];
        if (!along.extent) along.extent = extent;
        if (!work_.assume.require(lt(0, extent) & le(extent, kNarrowLimit)) ||
            (along.isPeriodic && !work_.assume.require(eq(extent, along.extent))))
          return Remark{Remark::NoStencil};
        if (!along.isPeriodic) along.extent = max(along.extent, extent);
      }
      for (const Sweep& sweep : stencil_.sweeps) narrowInterior(sweep, dim);
    }
    return {};
  }

  void narrowInterior(const Sweep& sweep, std::size_t dim) {
    if (sweep.kind != Sweep::Kind::Nest) return;
    StencilDim& along = stencil_.dims[dim];
    const Extent whole{work_.integer(0), along.extent};
    const Extent box = sweep.thinDims.empty() ? sweep.box[dim] : whole;
    const bool goesAround =
        along.isPeriodic && box.begin.is(0) && work_.algebra.distance(box.end, whole.end) == 0;
    if (!goesAround || std::ranges::count(sweep.thinDims, dim) != 0) {
      keepWithin(along.interior, whole);
      keepWithin(along.interior, box);
    }
  }

  Workspace& work_;
  const Kernel& kernel_;
  Stencil stencil_;
  ExprSet ofNests_;  ///< The variables of the scalar code that has become nests.
};

}  // namespace

Offset offsetFromCell(Workspace& work, const Stmt& access) {
  Offset offset;
  for (const Expr index : access.indices)
    offset.push_back(static_cast<int>(work.algebra.split(index).constant));
  return offset;
}

Stencil findStencil(Workspace& work, const Kernel& kernel, const Stmt& loop) {
  return Finder(work, kernel).run(loop);
}

}  // namespace ndk::middle
