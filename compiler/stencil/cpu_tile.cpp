#include "compiler/stencil/cpu_tile.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A row has so many elements more at each end, so that a nest can run over all its cells in whole,
/// aligned vectors. No neighbour is further away.
constexpr int kRowMargin = 16;

/// A tile's rows are too short for the hardware to fetch ahead, so its copies ask for the row that
/// comes so many later.
constexpr int kRowsAhead = 6;
/// So many rows of a short nest run together, and share their loads.
constexpr int kJammedRows = 4;
constexpr int kMostJammedStatements = 16;

class TileBuilder {
 public:
  TileBuilder(Workspace& work, const Stencil& stencil, const TimeTiling& tiling,
              const TileFrame& frame)
      : work_(work), stencil_(stencil), tiling_(tiling), frame_(frame) {}

  Stage run() {
    Stage stage;
    allocate(stage.body);
    append(stage.body, frame_.run({[&](ArrayId array) { return loadField(array); },
                                   [&](ArrayId array) { return storeField(array); },
                                   [&](bool inInterior) { return step(inInterior); }}));
    return stage;
  }

 private:
  /// The fields of one type are layers of one array, so that a swap only exchanges two numbers.
  void allocate(Block& out) {
    std::map<Type, int> counts;
    for (const auto& [array, field] : stencil_.fields) {
      layers_[array] = work_.context.mutableVariable("layer", Type::Int64);
      out.push_back(makeLet(layers_[array], work_.integer(counts[work_[array].type]++)));
    }
    for (const auto& [type, count] : counts) {
      std::vector<Expr> shape{work_.integer(count)};
      for (const TileDim& dim : tiling_.dims) shape.push_back(work_.integer(dim.size + 1));
      shape.back() = work_.integer(tiling_.dims.back().size + 2 * kRowMargin);
      out.push_back(
          makeAllocate(locals_[type] = work_.addArray("tile", type, Space::Local, shape)));
      out.back().isZeroed = false;
      clearMargins(locals_[type], out);
    }
  }

  /// Nothing else writes them, and subnormal numbers there would slow every row.
  void clearMargins(ArrayId tile, Block& out) {
    std::vector<Dimension> loops;
    for (const Expr extent : work_[tile].shape) loops.push_back({work_.newIndex("place"), extent});
    loops.back().extent = work_.integer(kRowMargin);
    Element element{tile};
    for (const Dimension& loop : loops) element.indices.push_back(loop.index);
    Block code{makeStore(element, work_.context.integer(0, work_[tile].type))};
    element.indices.back() = element.indices.back() + (tiling_.dims.back().size + kRowMargin);
    code.push_back(makeStore(element, code[0].operands[0]));
    append(out, inLoops(loops, std::move(code)));
  }

  /// Only the last is marked as one over items, for it to be the one that is vectorised.
  static Block inLoops(const std::vector<Dimension>& loops, Block body) {
    for (std::size_t dim = loops.size(); dim-- > 0;) {
      body = {loopOverItems(loops[dim], std::move(body))};
      if (dim + 1 != loops.size()) body[0].loopKind = LoopKind::Serial;
    }
    return body;
  }

  Element inTile(ArrayId field, std::vector<Expr> place) {
    place.back() = place.back() + kRowMargin;
    place.insert(place.begin(), layersNow_[field]);
    return {locals_[work_[field].type], std::move(place)};
  }

  /// Loops over the places in the tile that `box` gives for each dim. It takes one in every `rows`
  /// along the dim before the last.
  Block overPlaces(const std::function<Extent(std::size_t)>& box,
                   const std::function<Block(const std::vector<Expr>&)>& code, int rows = 1) {
    std::vector<Dimension> loops;
    std::vector<Expr> place;
    for (std::size_t dim = 0; dim < tiling_.dims.size(); ++dim) {
      const auto [begin, end] = box(dim);
      const int step = dim + 2 == tiling_.dims.size() ? rows : 1;
      loops.push_back({work_.newIndex("place"), max(end - begin, 0) / step});
      place.push_back(begin + loops.back().index * step);
    }
    Block out;
    for (const auto& [array, layer] : layers_) layersNow_[array] = define(out, "layer", layer);
    Block body = inLoops(loops, code(place));
    Block* level = &body;
    for (const TileDim& dim : tiling_.dims) {
      level->back().usualTrips = work_.integer(dim.size);
      level = &level->back().body;
    }
    append(out, std::move(body));
    return out;
  }

  /// The places along `dim`, but for `before` and `after` at its ends, whose cells are in `cells`.
  Extent placesOf(std::size_t dim, const Extent& cells, Expr before, Expr after) const {
    return {max(cells.begin - frame_.origin(dim), before),
            min(cells.end - frame_.origin(dim), tiling_.dims[dim].size - after)};
  }

  Extent allPlaces(std::size_t dim) const {
    return {work_.integer(0), work_.integer(tiling_.dims[dim].size)};
  }

  std::vector<Expr> cellsAt(std::vector<Expr> place, bool wraps) const {
    for (std::size_t dim = 0; dim < place.size(); ++dim) {
      place[dim] = frame_.origin(dim) + place[dim];
      if (wraps) place[dim] = frame_.cellAt(dim, place[dim]);
    }
    return place;
  }

  Block prefetch(ArrayId array, std::vector<Expr> place) const {
    if (place.size() < 2) return {};
    place.end()[-2] = place.end()[-2] + kRowsAhead;
    return {
        {.kind = StmtKind::Prefetch, .indices = cellsAt(std::move(place), false), .array = array}};
  }

  Block loadField(ArrayId array) {
    const auto box = [&](std::size_t dim) {
      return stencil_.dims[dim].isPeriodic
                 ? allPlaces(dim)
                 : placesOf(dim, {work_.integer(0), work_[array].shape[dim]}, work_.integer(0),
                            work_.integer(0));
    };
    return overPlaces(box, [&](const std::vector<Expr>& place) {
      Block code = prefetch(array, place);
      const Expr value = load(work_, code, {array, cellsAt(place, true)});
      code.push_back(makeStore(inTile(array, place), value));
      return code;
    });
  }

  Block storeField(ArrayId array) {
    const auto box = [&](std::size_t dim) {
      const Expr halo = work_.integer(tiling_.dims[dim].halo);
      return placesOf(dim, {work_.integer(0), work_[array].shape[dim]}, halo, halo);
    };
    return overPlaces(box, [&](const std::vector<Expr>& place) {
      Block code = prefetch(frame_.targetOf(array), place);
      const Expr value = load(work_, code, inTile(array, place));
      code.push_back(makeStore({frame_.targetOf(array), cellsAt(place, false)}, value));
      return code;
    });
  }

  Block step(bool inInterior) {
    Block out;
    for (const Sweep& sweep : stencil_.sweeps) {
      if (sweep.kind == Sweep::Kind::Uniform) append(out, sweep.code);
      if (sweep.kind == Sweep::Kind::Nest && (!inInterior || sweep.thinDims.empty()))
        append(out, runNest(sweep, inInterior, frame_.stepsTaken()));
      if (sweep.kind == Sweep::Kind::Clear && sweep.isZeroed) append(out, clear(sweep.field));
      if (sweep.kind != Sweep::Kind::Swap) continue;
      const Expr layer = define(out, "layer", layers_[sweep.field]);
      out.push_back(makeAssign(layers_[sweep.field], layers_[sweep.otherField]));
      out.push_back(makeAssign(layers_[sweep.otherField], layer));
    }
    return out;
  }

  Block clear(ArrayId array) {
    return overPlaces([&](std::size_t dim) { return allPlaces(dim); },
                      [&](const std::vector<Expr>& place) {
                        return Block{makeStore(inTile(array, place),
                                               work_.context.integer(0, work_[array].type))};
                      });
  }

  /// It leaves out the rows whose neighbours the tile lacks, and those that are stale already.
  Block runNest(const Sweep& sweep, bool inInterior, Expr taken) {
    const Block code = codeOf(work_, stencil_, sweep, inInterior);
    const auto box = [&](std::size_t dim) {
      const bool isLast = dim + 1 == tiling_.dims.size();
      Expr before = isLast ? work_.integer(0) : taken * stencil_.dims[dim].reach, after = before;
      forEachStmt(code, [&](const Stmt& stmt) {
        if (isLast || !stencil_.isField(stmt.array)) return;
        before = max(before, -offsetFromCell(work_, stmt)[dim]);
        after = max(after, offsetFromCell(work_, stmt)[dim]);
      });
      const bool isClipped = !inInterior && !stencil_.dims[dim].isPeriodic;
      return isClipped ? placesOf(dim, sweep.box[dim], before, after)
                       : Extent{before, tiling_.dims[dim].size - after};
    };
    const bool jams =
        inInterior && tiling_.dims.size() > 1 && statementCount(code) <= kMostJammedStatements;
    const int rows = jams ? work_.tuned("jam", kJammedRows) : 1;
    const auto runRows = [&](int count) {
      return [&, count](const std::vector<Expr>& place) {
        return runCells(sweep, code, place, count, inInterior);
      };
    };
    Block out = overPlaces(box, runRows(rows), rows);
    const auto leftOver = [&](std::size_t dim) {
      const auto [begin, end] = box(dim);
      return Extent{dim + 2 == tiling_.dims.size() ? end - max(end - begin, 0) % rows : begin, end};
    };
    if (rows > 1) append(out, overPlaces(leftOver, runRows(1)));
    return out;
  }

  /// The cells from `place` down, which load what they do not write only once.
  Block runCells(const Sweep& sweep, const Block& code, std::vector<Expr> place, int rows,
                 bool inInterior) {
    const std::set<ArrayId> written = arraysWritten(code);
    std::map<std::pair<ArrayId, Offset>, Expr> loaded;
    Block loads, out;
    for (int row = 0; row < rows; ++row) {
      if (row > 0) place.end()[-2] = place.end()[-2] + 1;
      Block own = freshCopy(work_.context, code);
      forEachStmt(own, [&](Stmt& stmt) {
        if (!stencil_.isField(stmt.array)) return;
        Offset offset = offsetFromCell(work_, stmt);
        std::vector<Expr> neighbour = place;
        std::ranges::transform(place, offset, neighbour.begin(), std::plus());
        Element element = inTile(stmt.array, std::move(neighbour));
        if (written.contains(stmt.array)) {
          stmt.array = element.array;
          stmt.indices = std::move(element.indices);
          return;
        }
        if (row > 0) offset.end()[-2] += row;
        Expr& value = loaded[{stmt.array, offset}];
        if (!value) value = load(work_, loads, std::move(element));
        stmt = makeLet(stmt.results[0], value);
      });
      append(out, runCell(sweep, std::move(own), place, inInterior));
    }
    append(loads, std::move(out));
    return loads;
  }

  Block runCell(const Sweep& sweep, Block code, const std::vector<Expr>& place, bool inInterior) {
    const std::vector<Expr> cell = cellsAt(place, true);
    ExprMap values;
    Expr isActive = work_.context.boolean(true);
    for (std::size_t dim = 0; dim < cell.size(); ++dim) {
      values[stencil_.cell[dim]] = cell[dim];
      if (!inInterior && stencil_.dims[dim].isPeriodic)
        isActive = isActive & isInBox(work_, stencil_, sweep, dim, cell[dim]);
    }
    substitute(code, values);
    return {makeIf(isActive, std::move(code))};
  }

  Workspace& work_;
  const Stencil& stencil_;
  const TimeTiling& tiling_;
  const TileFrame& frame_;
  std::map<Type, ArrayId> locals_;
  std::map<ArrayId, Expr> layers_;     ///< Mutable variables.
  std::map<ArrayId, Expr> layersNow_;  ///< Their values, for the loops that are being made.
};

}  // namespace

Stage makeCpuTile(Workspace& work, const Stencil& stencil, const TimeTiling& tiling,
                  const TileFrame& frame) {
  return TileBuilder(work, stencil, tiling, frame).run();
}

}  // namespace ndk::middle
