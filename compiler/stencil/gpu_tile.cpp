#include "compiler/stencil/gpu_tile.h"

#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A field's values in the cells of a patch.
using Values = std::map<Offset, Expr>;

/// All the cells of a patch, in row-major order.
std::vector<Offset> cellsOf(const TimeTiling& tiling) {
  std::vector<Offset> cells{{}};
  for (const TileDim& dim : tiling.dims) {
    for (const Offset& outer : std::exchange(cells, {})) {
      for (int k = 0; k < dim.patch; ++k) cells.emplace_back(outer).push_back(k);
    }
  }
  return cells;
}

/// Where a cell lies that is given from the start of a thread's patch.
struct Whereabouts {
  Offset cell;      ///< In the patch of the thread that has it.
  int threads = 0;  ///< From this thread to that one.
  bool isInWarp = true;
};

Whereabouts locate(const TimeTiling& tiling, const Offset& cell) {
  Whereabouts place;
  for (std::size_t dim = 0; dim < cell.size(); ++dim) {
    const int patch = tiling.dims[dim].patch, within = (cell[dim] % patch + patch) % patch;
    place.cell.push_back(within);
    // No thread of the tile has it, so any value will do.
    if (tiling.dims[dim].threads() == 1 || within == cell[dim]) continue;
    place.threads += (cell[dim] - within) / patch * tiling.threadStride(dim);
    place.isInWarp &= tiling.isInWarp(dim);
  }
  return place;
}

class TileBuilder {
 public:
  TileBuilder(Workspace& work, const Stencil& stencil, const TimeTiling& tiling,
              const TileFrame& frame)
      : work_(work), stencil_(stencil), tiling_(tiling), frame_(frame), cells_(cellsOf(tiling)) {}

  Stage run() {
    Stage stage{
        .axes = {{thread_, work_.integer(tiling_.threads())}},
        .blockShape = std::vector<int>(tiling_.dims.size(), 1),
        .isCooperative = true,
        .residentBlocks = std::max(kTileThreadsPerProcessor / std::max(tiling_.threads(), 128), 1)};
    stage.blockShape.push_back(tiling_.threads());
    for (const auto& [array, field] : stencil_.fields) {
      for (const Offset& cell : cells_) {
        const Expr value = held_[array][cell] =
            work_.context.mutableVariable(work_[array].name, work_[array].type);
        stage.body.push_back(makeLet(value, work_.context.integer(0, value.type())));
      }
    }
    append(stage.body, frame_.run({[&](ArrayId array) { return loadField(array); },
                                   [&](ArrayId array) { return storeField(array); },
                                   [&](bool inInterior) { return step(inInterior); }}));
    return stage;
  }

 private:
  int packetAlong(std::size_t dim) const {
    return dim + 1 == tiling_.dims.size() ? tiling_.packet : 1;
  }

  /// The place in the tile of the `k`th cell of this thread along `dim`.
  Expr inTile(std::size_t dim, int k) const {
    const TileDim& tile = tiling_.dims[dim];
    return thread_ / tiling_.threadStride(dim) % tile.threads() * tile.patch + k;
  }

  /// A cell that lies outside the field gets the value of one inside, which nothing uses.
  Block loadField(ArrayId array) {
    Block out;
    for (const Offset& cell : cells_) {
      std::vector<Expr> indices;
      for (std::size_t dim = 0; dim < cell.size(); ++dim) {
        const int packet = packetAlong(dim), within = cell[dim] % packet;
        const Boundary mode = stencil_.dims[dim].isPeriodic ? Boundary::Wrap : Boundary::Nearest;
        const Expr place = floorDiv(frame_.origin(dim) + inTile(dim, cell[dim] - within), packet);
        indices.push_back(remap(mode, place, work_[array].shape[dim] / packet) * packet + within);
      }
      out.push_back(makeAssign(held_[array][cell], load(work_, out, {array, indices})));
    }
    return out;
  }

  Block storeField(ArrayId array) {
    Block out;
    for (const Offset& cell : cells_) {
      std::vector<Expr> indices;
      Expr isOwn = work_.context.boolean(true);
      for (std::size_t dim = 0; dim < cell.size(); ++dim) {
        const TileDim& tile = tiling_.dims[dim];
        const Expr place = inTile(dim, cell[dim]);
        indices.push_back(frame_.origin(dim) + place);
        isOwn = isOwn & le(tile.halo, place) & lt(place, tile.size - tile.halo) &
                lt(indices.back(), work_[array].shape[dim]);
      }
      if (cell.back() % tiling_.packet == 0) out.push_back(makeIf(isOwn, {}));
      out.back().body.push_back(makeStore({frame_.targetOf(array), indices}, held_[array][cell]));
    }
    return out;
  }

  /// Exchanges take turns with two sets of shared arrays, so that one barrier serves each.
  Block step(bool inInterior) {
    Block out;
    exchanges_ = 0;
    for (const Sweep& sweep : stencil_.sweeps) {
      if (sweep.kind == Sweep::Kind::Uniform) append(out, sweep.code);
      if (sweep.kind == Sweep::Kind::Nest && (!inInterior || sweep.thinDims.empty()))
        runNest(sweep, inInterior, out);
      if (sweep.kind == Sweep::Kind::Swap || sweep.kind == Sweep::Kind::Clear) reassign(sweep, out);
    }
    if (exchanges_ % 2 != 0) out.push_back(makeBarrier());
    return out;
  }

  void reassign(const Sweep& sweep, Block& out) {
    for (const auto& [cell, value] : held_[sweep.field]) {
      if (sweep.kind == Sweep::Kind::Clear) {
        out.push_back(makeAssign(value, work_.context.integer(0, value.type())));
        continue;
      }
      const Expr other = held_[sweep.otherField][cell], before = define(out, value.name(), value);
      out.push_back(makeAssign(value, other));
      out.push_back(makeAssign(other, before));
    }
  }

  /// Visits each load of a field in `code`, with the cell that it reads for `cell`.
  void forEachRead(Block& code, const Offset& cell,
                   const std::function<void(Stmt&, const Offset&)>& visit) {
    forEachStmt(code, [&](Stmt& stmt) {
      if (stmt.kind != StmtKind::Load || !stencil_.isField(stmt.array)) return;
      Offset read = offsetFromCell(work_, stmt);
      std::ranges::transform(read, cell, read.begin(), std::plus());
      visit(stmt, read);
    });
  }

  void runNest(const Sweep& sweep, bool inInterior, Block& out) {
    Block code = codeOf(work_, stencil_, sweep, inInterior);
    before_.clear();
    for (const auto& [array, values] : held_) {
      for (const auto& [cell, value] : values)
        before_[array][cell] = define(out, value.name(), value);
    }
    publish(code, out);
    for (const Offset& cell : cells_) {
      ExprMap place;
      Expr isActive = work_.context.boolean(true);
      for (std::size_t dim = 0; dim < cell.size(); ++dim) {
        const Expr index = place[stencil_.cell[dim]] =
            frame_.cellAt(dim, frame_.origin(dim) + inTile(dim, cell[dim]));
        if (!inInterior) isActive = isActive & isInBox(work_, stencil_, sweep, dim, index);
      }
      runCell(freshCopy(work_.context, code), cell, place, isActive, out);
    }
  }

  /// Puts into shared memory the cells that other warps read.
  void publish(Block& code, Block& out) {
    slots_.clear();
    std::map<Type, int> used;
    for (const Offset& cell : cells_) {
      forEachRead(code, cell, [&](const Stmt& load, const Offset& read) {
        const Whereabouts place = locate(tiling_, read);
        if (place.isInWarp || slots_.contains({load.array, place.cell})) return;
        const Type type = work_[load.array].type;
        const int first = used[type]++ * tiling_.threads();
        const Element& slot = slots_[{load.array, place.cell}] = {
            sharedArray(type, first + tiling_.threads()), {work_.integer(first)}};
        out.push_back(
            makeStore({slot.array, {slot.indices[0] + thread_}}, before_[load.array][place.cell]));
      });
    }
    if (slots_.empty()) return;
    out.push_back(makeBarrier());
    ++exchanges_;
  }

  /// That of the present exchange, with room for at least `count` elements.
  ArrayId sharedArray(Type type, int count) {
    const auto [entry, isNew] = shared_.try_emplace({exchanges_ % 2, type});
    if (isNew) entry->second = work_.addArray("edges", type, Space::Shared, {work_.integer(0)});
    Expr& length = work_.arrays[static_cast<std::size_t>(entry->second)].shape[0];
    length = max(length, count);
    return entry->second;
  }

  /// The value before the sweep of a cell, which may be another thread's. At the sides of the tile
  /// it is that of some other cell, and spoils only the halo.
  Expr valueBefore(ArrayId array, const Offset& cell, Block& out) {
    Values& known = before_[array];
    if (known.contains(cell)) return known[cell];
    const Whereabouts place = locate(tiling_, cell);
    const Expr other = thread_ + place.threads;
    if (!place.isInWarp) {
      const Element& slot = slots_.at({array, place.cell});
      return known[cell] = load(
                 work_, out, {slot.array, {slot.indices[0] + (other & (tiling_.threads() - 1))}});
    }
    const Expr value = known[cell] = work_.context.variable(work_[array].name, work_[array].type);
    out.push_back(makeShuffle(value, known[place.cell], convert(other & (kWarp - 1), Type::Int32)));
    return value;
  }

  /// Code that loads only fields runs for every cell, and its results are dropped outside the box.
  void runCell(Block code, const Offset& cell, const ExprMap& place, Expr isActive, Block& out) {
    std::map<ArrayId, Expr> results;
    for (const ArrayId array : arraysWritten(code)) {
      const Expr old = before_[array][cell];
      out.push_back(
          makeLet(results[array] = work_.context.mutableVariable(old.name(), old.type()), old));
    }
    forEachRead(code, cell, [&](Stmt& load, const Offset& read) {
      const bool isResult = read == cell && results.contains(load.array);
      load = makeLet(load.results[0],
                     isResult ? results[load.array] : valueBefore(load.array, read, out));
    });
    forEachStmt(code, [&](Stmt& stmt) {
      if (stmt.isWrite()) stmt = makeAssign(results[stmt.array], stmt.operands[0]);
    });
    substitute(code, place);
    const bool isGuarded = contains(code, StmtKind::Load);
    append(out, isGuarded ? Block{makeIf(isActive, std::move(code))} : std::move(code));
    for (const auto& [array, result] : results)
      out.push_back(makeAssign(
          held_[array][cell], isGuarded ? result : select(isActive, result, before_[array][cell])));
  }

  Workspace& work_;
  const Stencil& stencil_;
  const TimeTiling& tiling_;
  const TileFrame& frame_;
  std::vector<Offset> cells_;
  Expr thread_ = work_.newIndex("thread");
  std::map<ArrayId, Values> held_;    ///< Mutable variables.
  std::map<ArrayId, Values> before_;  ///< At the start of the present sweep, neighbours included.
  std::map<std::pair<ArrayId, Offset>, Element> slots_;  ///< Where thread 0 has put a cell.
  std::map<std::pair<int, Type>, ArrayId> shared_;
  int exchanges_ = 0;  ///< Through shared memory, in this step so far.
};

}  // namespace

Stage makeGpuTile(Workspace& work, const Stencil& stencil, const TimeTiling& tiling,
                  const TileFrame& frame) {
  return TileBuilder(work, stencil, tiling, frame).run();
}

}  // namespace ndk::middle
