#include "compiler/stencil/reads.h"

#include "compiler/stencil/sweeps.h"
#include "compiler/transform/insert_checks.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A tile could not hold a longer reach.
constexpr std::int64_t kFurthestNeighbour = 16;
/// Bounds the code for one load in a corner.
constexpr std::size_t kMostChoices = 128;

/// One index of a load, as seen from the cell.
struct Neighbour {
  int offset = 0;
  Boundary mode = Boundary::None;
};
using Read = std::vector<Neighbour>;

class ReadLowerer {
 public:
  ReadLowerer(Workspace& work, const Kernel& kernel, Stencil& stencil)
      : work_(work), kernel_(kernel), stencil_(stencil) {}

  Obstacle run() {
    std::map<ArrayId, bool> fits;
    for (const Sweep& sweep : stencil_.sweeps) {
      forEachStmt(sweep.code, [&](const Stmt& stmt) {
        if (stmt.kind == StmtKind::Load)
          fits.try_emplace(stmt.array, true).first->second &= readOf(sweep, stmt).has_value();
      });
    }
    for (const auto& [array, isNear] : fits) {
      if (!isNear && stencil_.isField(array))
        return obstacleAbout(Remark::NotNeighbour, kernel_[array].name);
      if (isNear) stencil_.fields[array];
    }
    for (Sweep& sweep : stencil_.sweeps) {
      expandStmts(sweep.code, [&](Stmt stmt, Block& out) {
        if (stmt.kind != StmtKind::Load || !stencil_.isField(stmt.array))
          return out.push_back(std::move(stmt));
        lower(stmt, readOf(sweep, stmt).value_or(Read()), out);
      });
    }
    return {};
  }

 private:
  std::optional<Read> readOf(const Sweep& sweep, const Stmt& load) {
    const Array& array = kernel_[load.array];
    if (sweep.kind != Sweep::Kind::Nest || load.indices.size() != stencil_.cell.size() ||
        array.space == Space::Constant || !std::ranges::all_of(array.shape, isSizeExpr))
      return std::nullopt;
    Read read;
    std::size_t choices = 1;
    for (std::size_t dim = 0; dim < load.indices.size(); ++dim) {
      const std::optional<Neighbour> neighbour = neighbourOf(sweep, load, dim);
      if (!neighbour) return std::nullopt;
      choices *= choicesFor(read.emplace_back(*neighbour)).size();
    }
    return choices <= kMostChoices ? std::optional(read) : std::nullopt;
  }

  std::optional<Neighbour> neighbourOf(const Sweep& sweep, const Stmt& load, std::size_t dim) {
    const Expr cell = stencil_.cell[dim], extent = kernel_[load.array].shape[dim];
    const auto [begin, end] = sweep.box[dim];
    const bool isProved =
        work_.facts[load.site].indices[dim].settlement == safety::Settlement::Proved;
    Boundary mode = isProved ? Boundary::None : kernel_.modesOf(load)[dim];
    Expr index = load.indices[dim];
    if (mode == Boundary::None) index = asBoundaryMode(work_, {{cell, extent}}, index, extent);
    if (mode == Boundary::None && index.op() == Op::Remap && index[1] == extent) {
      mode = index.boundary();
      index = index[0];
    }
    auto offset = work_.algebra.distance(index, cell);
    if (!offset && work_.algebra.distance(end, begin) == 1)
      offset = work_.algebra.distance(index, begin);
    if (!offset || *offset < -kFurthestNeighbour || *offset > kFurthestNeighbour)
      return std::nullopt;
    // An input that wraps makes no dim periodic, since the fields might not fit that.
    if (mode == Boundary::Wrap && !isWritten(load.array)) return std::nullopt;
    // Then the remapped index is no further from the cell, and is not its own unless it says so.
    const Expr isRoomy = le(0, begin) & le(end, extent) & lt(std::abs(*offset), extent);
    if (mode > Boundary::Constant && !work_.assume.require(isRoomy)) return std::nullopt;
    return Neighbour{static_cast<int>(*offset), mode};
  }

  bool isWritten(ArrayId array) const {
    return stencil_.isField(array) && stencil_.fields.at(array).isWritten;
  }

  /// The offsets to which the mode may take the index. The first is that of the interior.
  static std::vector<int> choicesFor(Neighbour neighbour) {
    const auto [offset, mode] = neighbour;
    std::vector<int> choices{offset};
    if (mode <= Boundary::Constant || mode == Boundary::Wrap || offset == 0) return choices;
    const int back = offset > 0 ? -1 : 1;
    const int last = mode == Boundary::Nearest   ? 0
                     : mode == Boundary::Reflect ? -offset - back
                                                 : -offset;
    while (choices.back() != last) choices.push_back(choices.back() + back);
    return choices;
  }

  void lower(const Stmt& load, const Read& read, Block& out) {
    const std::vector<Expr>& shape = kernel_[load.array].shape;
    Expr isOutside = work_.context.boolean(false);
    for (std::size_t dim = 0; dim < read.size(); ++dim) {
      const auto [offset, mode] = read[dim];
      stencil_.dims[dim].isPeriodic |= mode == Boundary::Wrap;
      if (mode == Boundary::None || mode == Boundary::Wrap) continue;
      // A place beyond either end is no interior one: if the dim wraps, its cell is at the other
      // end.
      keepWithin(stencil_.dims[dim].interior,
                 {work_.integer(std::max(-offset, 0)), shape[dim] - std::max(offset, 0)});
      if (mode == Boundary::Constant)
        isOutside = isOutside | ~isInside(stencil_.cell[dim] + offset, shape[dim]);
    }
    std::vector<Expr> indices;
    Expr value = choose(load.array, read, indices, out);
    if (!isOutside.is(0))
      value = select(stencil_.isNearEdge & isOutside, kernel_.modesOf(load).outside, value);
    out.push_back(makeLet(load.results[0], value));
  }

  /// Loads each neighbour that `read` may mean in the dims after `indices`, and picks among them.
  Expr choose(ArrayId array, const Read& read, std::vector<Expr>& indices, Block& out) {
    const std::size_t dim = indices.size();
    if (dim == read.size()) {
      const Expr loaded = work_.context.variable(kernel_[array].name, kernel_[array].type);
      out.push_back(makeLoad(loaded, {array, indices}));
      return loaded;
    }
    const Expr cell = stencil_.cell[dim];
    Expr value;
    for (const int offset : choicesFor(read[dim])) {
      indices.push_back(cell + offset);
      const Expr there = choose(array, read, indices, out);
      indices.pop_back();
      value = value
                  ? select(stencil_.isNearEdge & lands(array, dim, read[dim], offset), there, value)
                  : there;
    }
    return value;
  }

  /// True if the mode takes the index to `offset` from the cell. It leaves by one end at most,
  /// once.
  Expr lands(ArrayId array, std::size_t dim, Neighbour neighbour, int offset) const {
    const Expr cell = stencil_.cell[dim];
    const Expr toEnd = neighbour.offset < 0 ? cell : kernel_[array].shape[dim] - 1 - cell;
    const int outwards = std::abs(neighbour.offset),
              landed = neighbour.offset < 0 ? -offset : offset;
    if (neighbour.mode == Boundary::Nearest) return eq(toEnd, landed);
    return eq(2 * toEnd + (neighbour.mode == Boundary::Reflect ? 1 : 0), outwards + landed);
  }

  Workspace& work_;
  const Kernel& kernel_;
  Stencil& stencil_;
};

}  // namespace

Obstacle lowerReads(Workspace& work, const Kernel& kernel, Stencil& stencil) {
  return ReadLowerer(work, kernel, stencil).run();
}

}  // namespace ndk::middle
