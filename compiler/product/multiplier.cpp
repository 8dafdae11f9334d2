#include "compiler/product/multiplier.h"

#include <unordered_map>

#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The lanes of a warp stand in so many rows and columns.
constexpr std::array<int, 2> kLanes = {8, 4};
/// A fragment has so many rows or columns, and is so many words deep.
constexpr int kFragmentLength = 16;
constexpr int kFragmentDepth = 8;
constexpr int kWarpsPerGroup = 4;
/// Threads write out about so many terms in each iteration of their loop.
constexpr int kTermsWrittenOut = 1024;

/// A word of a fragment, with the sign of each value in it changed.
Expr negated(Expr word, Type type) {
  return type == Type::Float64 ? -word : word ^ (isHalf(type) ? 0x80008000 : 0x80000000);
}

}  // namespace

Multiplier::Multiplier(Workspace& work, const Product& product, const Tiling& tiling,
                       const TileMemory& memory, Expr thread)
    : work_(work),
      product_(product),
      tiling_(tiling),
      memory_(memory),
      warp_(thread / kWarp),
      lane_(thread % kWarp) {
  const int columns = tiling.perWarp(kColumns), count = tiling.perWarp(kRows) * columns / kWarp;
  for (int k = 0; k < count; ++k) {
    if (tiling.engine == Engine::Threads) {
      const int perRow = columns / kLanes[kColumns];
      cells_.push_back({placeOfThread(kRows, k / perRow), placeOfThread(kColumns, k % perRow)});
      continue;
    }
    const int matrix = k / 4, perRow = columns / 8;
    cells_.push_back(
        {firstOfWarp(kRows) + lane_ / 4 + (matrix / perRow * kFragmentLength + k % 4 / 2 * 8),
         firstOfWarp(kColumns) + lane_ % 4 * 2 + (matrix % perRow * 8 + k % 2)});
  }
  for (Values& sums : sums_ = std::vector<Values>(product.sums.size())) {
    for (int k = 0; k < count; ++k)
      sums.push_back(work.context.mutableVariable("sum", product.type()));
  }
}

Expr Multiplier::firstOfWarp(Side side) const {
  const int across = tiling_.warps[kColumns];
  return (side == kRows ? warp_ / across : warp_ % across) * tiling_.perWarp(side);
}

Block Multiplier::declare() const {
  Block out = reset();
  for (Stmt& stmt : out) stmt = makeLet(stmt.target, stmt.operands[0]);
  return out;
}

Block Multiplier::reset() const {
  Block out;
  for (std::size_t k = 0; k < sums_.size(); ++k) {
    const Combine combine = product_.sums[k].combine;
    const Expr start = combine == Combine::Add
                           ? work_.context.integer(0, product_.type())
                           : identityOf(work_.context, combine, product_.type());
    for (const Expr sum : sums_[k]) out.push_back(makeAssign(sum, start));
  }
  return out;
}

void Multiplier::assign(const std::vector<Values>& sums, Block& out) const {
  for (std::size_t k = 0; k < sums.size(); ++k) {
    for (std::size_t cell = 0; cell < cells_.size(); ++cell)
      out.push_back(makeAssign(sums_[k][cell], sums[k][cell]));
  }
}

Block Multiplier::multiply(const std::vector<TileView>& tiles, Block meanwhile) {
  if (tiling_.engine == Engine::WarpGroups)
    return multiplyInWarpGroups(tiles, std::move(meanwhile));
  if (tiling_.engine == Engine::Warps) return multiplyInWarps(tiles, std::move(meanwhile));
  append(meanwhile, multiplyInThreads(tiles));
  return meanwhile;
}

Block Multiplier::scaleRows(TileView factors) const {
  Block out;
  ExprMap ofRow;
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
    Expr& factor = ofRow[cells_[cell].row];
    if (!factor)
      factor = memory_.load(out, factors.origin + cells_[cell].row * factors.pitch, 1,
                            product_.type())[0];
    for (const Values& sums : sums_) out.push_back(makeAssign(sums[cell], sums[cell] * factor));
  }
  return out;
}

Block Multiplier::store(TileView totals) const { return store(totals, sums_); }

Block Multiplier::store(TileView totals, const std::vector<Values>& sums) const {
  Block out;
  const std::size_t run = tiling_.engine == Engine::Threads ? runOfThread(kColumns) : 2;
  for (int k = 0; k < std::ssize(sums); ++k) {
    for (std::size_t cell = 0; cell < cells_.size(); cell += run) {
      const Expr row = cells_[cell].row + std::int64_t{k} * tiling_.lengths[kRows];
      memory_.store(out, totals.origin + row * totals.pitch + cells_[cell].column,
                    std::span(sums[k]).subspan(cell, run));
    }
  }
  return out;
}

Block Multiplier::storeOverTiles(int pitch) const {
  Block out;
  std::vector<Values> all = sums_;
  for (Values& sums : all) {
    if (tiling_.engine != Engine::WarpGroups) continue;
    Stmt& wait = out.emplace_back(awaitProducts(0));
    for (Expr& sum : sums) {
      wait.operands.push_back(sum);
      wait.results.push_back(sum = work_.context.variable("sum", sum.type()));
    }
  }
  out.push_back(makeBarrier());
  append(out, store({work_.integer(0), pitch}, all));
  out.push_back(makeBarrier());
  return out;
}

// Threads.

int Multiplier::runOfThread(Side side) const {
  for (std::size_t k = 0; k < product_.factors.size(); ++k) {
    if (product_.factors[k].side == side && !tiling_.feeds[k].isTransposed) return 1;
  }
  return std::min(kWidestAccessBytes / sizeOf(product_.type()),
                  tiling_.perWarp(side) / kLanes.at(side));
}

Expr Multiplier::placeOfThread(Side side, int k) const {
  const int run = runOfThread(side);
  const Expr lane = side == kRows ? lane_ / kLanes[kColumns] : lane_ % kLanes[kColumns];
  return firstOfWarp(side) + lane * run + (k / run * kLanes.at(side) * run + k % run);
}

/// For each of `steps` iterations from `first` on, the values of the thread's rows or columns.
std::vector<Multiplier::Values> Multiplier::loadElements(std::size_t factor, TileView tile,
                                                         Expr first, int steps, Block& out) const {
  const Side side = product_.factors[factor].side;
  const bool isTransposed = tiling_.feeds[factor].isTransposed;
  const int run = isTransposed ? runOfThread(side) : 1;
  std::vector<Values> elements(steps);
  for (int step = 0; step < (isTransposed ? steps : 1); ++step) {
    for (int k = 0; k < tiling_.perWarp(side) / kLanes.at(side); k += run) {
      const Expr place = placeOfThread(side, k);
      const Expr word =
          isTransposed ? (first + step) * tile.pitch + place : place * tile.pitch + first;
      int next = step;
      for (const Expr value :
           memory_.load(out, tile.origin + word, isTransposed ? run : steps, product_.type()))
        elements[isTransposed ? step : next++].push_back(value);
    }
  }
  return elements;
}

void Multiplier::addTerm(const Term& term, const std::vector<Values>& elements, Values& sums,
                         Block& out) const {
  const std::size_t perRow = tiling_.perWarp(kColumns) / kLanes[kColumns];
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
    ExprMap values;
    for (std::size_t k = 0; k < elements.size(); ++k)
      values[product_.factors[k].name] =
          elements[k][product_.factors[k].side == kRows ? cell / perRow : cell % perRow];
    const Expr value = substitute(term.value, values);
    sums[cell] =
        define(out, "sum",
               term.isNegated ? sums[cell] - value
                              : combined(product_.sums[term.sum].combine, sums[cell], value));
  }
}

Block Multiplier::multiplyInThreads(const std::vector<TileView>& tiles) {
  const bool isCrowded = product_.factors.size() > 2;
  const int steps = (isCrowded ? 8 : kWidestAccessBytes) / sizeOf(product_.type());
  const int terms =
      static_cast<int>(cells_.size() * product_.terms.size()) * (product_.hasOnlyPairs() ? 1 : 2);
  const int writtenOut =
      std::clamp(floorPowerOfTwo(work_.tuned("product_terms", kTermsWrittenOut) / terms), steps,
                 tiling_.depth);
  const Expr part = writtenOut == tiling_.depth ? work_.integer(0) : work_.newIndex("part");
  Block out;
  std::vector<Values> sums = sums_;
  for (int first = 0; first < writtenOut; first += steps) {
    std::vector<std::vector<Values>> elements(steps);
    for (std::size_t factor = 0; factor < tiles.size(); ++factor) {
      int step = 0;
      for (Values& values :
           loadElements(factor, tiles[factor], part * writtenOut + first, steps, out))
        elements[step++].push_back(std::move(values));
    }
    for (const std::vector<Values>& ofStep : elements) {
      for (const Term& term : product_.terms) addTerm(term, ofStep, sums[term.sum], out);
    }
  }
  assign(sums, out);
  if (part.is(0)) return out;
  Stmt loop = makeFor(part, work_.integer(0), work_.integer(tiling_.depth / writtenOut),
                      work_.integer(1), std::move(out));
  loop.unroll = 1;
  loop.isOfProduct = true;
  return {std::move(loop)};
}

// Matrix units.

Matrices Multiplier::matricesOf(const Term& term) const {
  const auto [row, column] = term.pair.value_or(std::array<std::size_t, 2>());
  return {{product_.factors[row].value.type(), product_.factors[column].value.type()},
          {tiling_.feeds[row].isTransposed, tiling_.feeds[column].isTransposed}};
}

/// The thread's four words of the fragment that starts at row or column `first` of its warp. Those
/// of a fragment of columns are two for its first 8, and two for the others.
Multiplier::Values Multiplier::loadFragment(std::size_t factor, TileView tile, int first, int step,
                                            Block& out) const {
  const Side side = product_.factors[factor].side;
  const int size = sizeOf(product_.factors[factor].value.type());
  const bool isTransposed = tiling_.feeds[factor].isTransposed;
  const auto acrossOf = [&](Expr quarter) {
    return firstOfWarp(side) + (side == kRows ? quarter % 2 : quarter / 2) * 8 + first;
  };
  const auto alongOf = [&](Expr quarter) {
    return (side == kRows ? quarter / 2 : quarter % 2) * 4 + std::int64_t{step} * kFragmentDepth;
  };
  Values words;
  if (size == 8 || (size == 4 && isTransposed)) {
    for (int quarter = 0; quarter < 4; ++quarter) {
      const Expr across = acrossOf(work_.integer(quarter)) + lane_ / 4,
                 along = alongOf(work_.integer(quarter)) + lane_ % 4;
      words.push_back(load(work_, out,
                           memory_.at(tile.origin + (isTransposed ? along * tile.pitch + across
                                                                  : across * tile.pitch + along))));
    }
    return words;
  }
  const Expr across = acrossOf(lane_ / 8), along = alongOf(lane_ / 8);
  const Expr word = isTransposed
                        ? (along * 2 + lane_ % 8) * tile.pitch + (across - first) / 2 + first / 2
                        : (across + lane_ % 8) * tile.pitch + along;
  for (int k = 0; k < 4; ++k) words.push_back(work_.context.variable("fragment", Type::UInt32));
  Stmt& stmt = out.emplace_back(makeLoad(words[0], memory_.at(tile.origin + word)));
  stmt.kind = StmtKind::LoadMatrix;
  stmt.results = words;
  stmt.matrices.isTransposed[0] = isTransposed;
  return words;
}

Block Multiplier::multiplyInWarps(const std::vector<TileView>& tiles, Block meanwhile) {
  Block out;
  std::vector<Values> sums = sums_;
  const std::size_t perRow = tiling_.perWarp(kColumns) / 8;
  for (int step = 0; step < tiling_.depth / shallowestDepth(product_, tiling_); ++step) {
    std::vector<std::vector<Values>> fragments(tiles.size());
    for (std::size_t k = 0; k < tiles.size(); ++k) {
      for (int first = 0; first < tiling_.perWarp(product_.factors[k].side);
           first += kFragmentLength)
        fragments[k].push_back(loadFragment(k, tiles[k], first, step, out));
    }
    append(out, std::exchange(meanwhile, {}));
    for (const Term& term : product_.terms) {
      const auto [row, column] = term.pair.value_or(std::array<std::size_t, 2>());
      for (std::size_t matrix = 0; matrix < cells_.size() / 4; ++matrix) {
        Stmt& stmt = out.emplace_back(Stmt{.kind = StmtKind::MultiplyMatrix,
                                           .operands = fragments[row][matrix / perRow],
                                           .matrices = matricesOf(term)});
        for (const Expr word :
             std::span(fragments[column][matrix % perRow / 2]).subspan(matrix % 2 * 2, 2))
          stmt.operands.push_back(term.isNegated ? negated(word, stmt.matrices.types[1]) : word);
        for (Expr& sum : std::span(sums[term.sum]).subspan(matrix * 4, 4)) {
          stmt.operands.push_back(sum);
          stmt.results.push_back(sum = work_.context.variable("sum", sum.type()));
        }
      }
    }
  }
  assign(sums, out);
  return out;
}

Stmt Multiplier::awaitProducts(int pending) const {
  return {.kind = StmtKind::AwaitProducts,
          .operands = {work_.context.integer(pending, Type::Int32)}};
}

Block Multiplier::multiplyInWarpGroups(const std::vector<TileView>& tiles, Block meanwhile) {
  constexpr int kWordsPerGroup = kWarpsPerGroup * kFragmentLength * kSwizzleBytes / kRegisterBytes;
  // The last turn's products keep the unit busy while the copies start.
  Block out = std::move(meanwhile);
  std::vector<Values> sums = sums_;
  for (const Term& term : product_.terms) {
    Stmt stmt{.kind = StmtKind::StartProduct, .matrices = matricesOf(term)};
    for (const std::size_t k : term.pair.value_or(std::array<std::size_t, 2>())) {
      const Expr own = product_.factors[k].side == kRows ? warp_ / kWarpsPerGroup * kWordsPerGroup
                                                         : work_.integer(0);
      stmt.operands.push_back(work_.context.variable("tile", Type::UInt64));
      out.emplace_back(makeLoad(stmt.operands.back(), memory_.at(tiles[k].origin + own))).kind =
          StmtKind::Address;
    }
    for (Expr& sum : sums[term.sum]) {
      stmt.operands.push_back(sum);
      stmt.results.push_back(sum = work_.context.variable("sum", sum.type()));
    }
    out.push_back(std::move(stmt));
  }
  assign(sums, out);
  out.push_back(awaitProducts(static_cast<int>(product_.terms.size())));
  return out;
}

}  // namespace ndk::middle
