#include "compiler/stencil/tile_frame.h"

#include "compiler/analysis/trip_counts.h"
#include "compiler/ir/simplify.h"

namespace ndk::middle {

using namespace ir;

TileFrame::TileFrame(Workspace& work, const Stmt& loop, const Stencil& stencil,
                     const TimeTiling& tiling)
    : work_(work),
      loop_(loop),
      stencil_(stencil),
      tiling_(tiling),
      count_(countOf(loop.operands[0], loop.operands[1], loop.operands[2])) {
  // After an even number of passes, each field is back in its own memory.
  passes_ = {work.newIndex("pass"), (floorDiv(count_ - 1, 2 * tiling.steps) + 1) * 2};
  work.steps = {passes_};
  for (std::size_t dim = 0; dim < stencil.dims.size(); ++dim) {
    const TileDim& tile = tiling.dims[dim];
    const Expr extent = stencil.dims[dim].extent;
    tiles_.push_back({work.newIndex("tile"), ceilDiv(extent, tile.own())});
    // The `min` changes nothing, but shows that the result is small.
    origins_.push_back(min(tiles_.back().index, kNarrowLimit / tile.own()) * tile.own() -
                       tile.halo);
  }
  for (const auto& [id, field] : stencil.fields) {
    const Array array = work[id];
    if (field.isWritten && field.need != Field::Need::Nowhere)
      twins_[id] = work.addArray(array.name, array.type, Space::Temporary, array.shape);
  }
}

Expr TileFrame::cellAt(std::size_t dim, Expr place) const {
  const StencilDim& along = stencil_.dims[dim];
  return along.isPeriodic ? remap(Boundary::Wrap, place, along.extent) : place;
}

ArrayId TileFrame::targetOf(ArrayId array) const {
  return twins_.contains(array) ? twins_.at(array) : array;
}

Expr TileFrame::isInterior() const {
  const auto endAlong = [&](std::size_t dim) { return origins_[dim] + tiling_.dims[dim].size; };
  Expr holds = work_.context.boolean(true);
  for (std::size_t dim = 0; dim < origins_.size(); ++dim) {
    const auto [begin, end] = stencil_.dims[dim].interior;
    if (begin && tiling_.dims[dim].halo == 0 && stencil_.dims[dim].reach != 0)
      return work_.context.boolean(false);
    if (begin) holds = holds & le(begin, origins_[dim]) & le(endAlong(dim), end);
  }
  for (const Sweep& sweep : stencil_.sweeps) {
    Expr misses = work_.context.boolean(sweep.thinDims.empty());
    for (const std::size_t dim : sweep.thinDims)
      misses =
          misses | le(sweep.box[dim].end, origins_[dim]) | le(endAlong(dim), sweep.box[dim].begin);
    holds = holds & misses;
  }
  return holds;
}

/// The first two passes share what the others leave, so the last has at least one step.
Expr TileFrame::firstStepOf(Expr pass) const {
  const Expr shared = count_ - (passes_.extent - 2) * tiling_.steps;
  return select(lt(pass, 2), pass * (shared / 2), shared + (pass - 2) * tiling_.steps);
}

Stmt TileFrame::loopOverSteps(Block step) const {
  const Expr first = firstStepOf(passes_.index), index = work_.newIndex("step");
  const Expr count = min(max(firstStepOf(passes_.index + 1) - first, 0), tiling_.steps);
  const Expr time = loop_.operands[0] + (first + index) * loop_.operands[2];
  Stmt loop = makeFor(index, work_.integer(0), count, work_.integer(1),
                      freshCopy(work_.context, step, {{loop_.results[0], time}, {taken_, index}}));
  loop.unroll = 1;
  loop.usualTrips = work_.integer(tiling_.steps);
  return loop;
}

Block TileFrame::run(const Code& code) const {
  const Expr inInterior = isInterior(), isLast = eq(passes_.index, passes_.extent - 1);
  Block out, atEdge, stores;
  for (const auto& [array, field] : stencil_.fields) {
    const bool isAlways = field.need == Field::Need::Everywhere;
    if (field.need != Field::Need::Nowhere) append(isAlways ? out : atEdge, code.load(array));
    if (!field.isWritten || field.isLocal) continue;
    const Expr isNeeded =
        field.need == Field::Need::AtEdges ? ~inInterior : work_.context.boolean(isAlways);
    stores.push_back(makeIf(isNeeded | isLast, code.store(array)));
  }
  Block inside;
  if (!inInterior.is(0)) inside.push_back(loopOverSteps(code.step(true)));
  if (!inInterior.is(1)) atEdge.push_back(loopOverSteps(code.step(false)));
  out.push_back(makeIf(inInterior, std::move(inside), std::move(atEdge)));
  append(out, std::move(stores));
  return out;
}

Program TileFrame::finish(Stage stage) const {
  stage.axes.insert(stage.axes.begin(), tiles_.begin(), tiles_.end());
  Repeat repeat{.steps = passes_, .swaps = {twins_.begin(), twins_.end()}};
  repeat.body.emplace_back(std::move(stage));
  Program program;
  program.body.emplace_back(std::move(repeat));
  return program;
}

Block codeOf(Workspace& work, const Stencil& stencil, const Sweep& sweep, bool inInterior) {
  Block code = sweep.code;
  substitute(code, {{stencil.isNearEdge, work.context.boolean(!inInterior)}});
  propagateValues(work.context, code);
  removeDeadCode(code);
  return code;
}

Expr isInBox(Workspace& work, const Stencil& stencil, const Sweep& sweep, std::size_t dim,
             Expr index) {
  const auto [begin, end] = sweep.box[dim];
  const StencilDim& along = stencil.dims[dim];
  const bool goesAround =
      along.isPeriodic && begin.is(0) && work.algebra.distance(end, along.extent) == 0;
  return goesAround ? work.context.boolean(true) : le(begin, index) & lt(index, end);
}

}  // namespace ndk::middle
