#include "compiler/product/cpu_product.h"

#include "compiler/plan/cpu/thresholds.h"
#include "compiler/product/bounds.h"
#include "compiler/product/buffers.h"
#include "compiler/product/feeds.h"
#include "compiler/product/tiling.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// With less, the passes before and after the product cost more than tiles save.
constexpr int kShortestSide = 48;
constexpr int kFewestIterations = 32;
/// The terms that a core adds in the time in which a GPU's multiprocessor moves as many bytes.
constexpr int kRateOfCore = 32;

bool isLoadAlongLoop(Workspace& work, const Factor& factor) {
  return factor.code.size() == 1 && factor.code[0].results == std::vector{factor.value} &&
         factor.along.size() == 1 && runsAlong(work, factor, factor.along[0]);
}

/// True if the buffers are in proportion to the arrays of the product.
bool hasRoom(Workspace& work, const Product& product) {
  constexpr int kSpareBytes = 64 << 20;
  Expr elements = work.itemCount(product.axes) * std::ssize(product.sums),
       room = work.integer(kSpareBytes);
  for (const Factor& factor : product.factors)
    elements = elements + packedElementsOf(work, product, factor);
  std::set<ArrayId> arrays = arraysLoaded(product.item);
  arrays.merge(arraysWritten(product.item));
  for (const ArrayId array : arrays) room = room + bytesOf(work.context, work[array]) * 2;
  return work.assume.require(le(elements * sizeOf(product.type()), room));
}

/// The body of an item, for its row and its column.
Block sumsOf(Workspace& work, const Product& product, const std::array<Expr, 2>& place,
             TileRange range, const StoredTotals& totals) {
  const Expr step = work.newIndex(product.depth.back().index.name());
  Block iteration, body, after;
  ExprMap values;
  for (const Factor& factor : product.factors) {
    Block code = factor.code;
    define(code, "factor", factor.value);
    const Expr own = place.at(factor.side);
    ExprMap indices = digitsOf(
        factor.across, factor.side == kRows ? clamped(own, work.itemCount(factor.across)) : own);
    indices.merge(digitsOf(factor.along, step));
    append(iteration, freshCopy(work.context, code, indices));
    values[factor.name] = iteration.back().results[0];
  }
  for (std::size_t k = 0; k < product.sums.size(); ++k) {
    const Combine combine = product.sums[k].combine;
    const Expr sum = work.context.mutableVariable("sum", product.type());
    body.push_back(makeLet(sum, identityOf(work.context, combine, product.type())));
    for (const Term& term : product.terms) {
      const Expr value = substitute(term.value, values);
      if (term.sum == k)
        iteration.push_back(
            makeAssign(sum, term.isNegated ? sum - value : combined(combine, sum, value)));
    }
    after.push_back(makeStore(totals.elementOf(k, place[kRows], place[kColumns]), sum));
  }
  Stmt& loop = body.emplace_back(
      makeFor(step, range.first, range.first + range.count, work.integer(1), std::move(iteration)));
  loop.reorder = true;
  loop.site = product.site;
  loop.usualTrips = work.itemCount(product.depth);
  append(body, std::move(after));
  return body;
}

}  // namespace

bool isWorthReshapingOnCpu(Workspace& work, const Product& product) {
  const bool isForced = work.tuned("products", -1) > 0;
  if (product.batch.size() + 4 > kMaxRank) return false;
  if (isForced) return true;
  if (product.bounds.empty() && !product.isReshaped && product.sums.size() == 1 &&
      !isWorthMirroring(work, product, kRateOfCore))
    return false;
  const Expr rows = work.itemCount(product.sides[kRows]),
             columns = work.itemCount(product.sides[kColumns]);
  return product.depth.size() == 1 && hasRoom(work, product) &&
         work.assume.prefer(le(kShortestSide, min(rows, columns)) &
                            le(kFewestIterations, product.depth[0].extent));
}

std::vector<Stage> tileOnCpu(Workspace& work, Product product) {
  const bool isMirrored = isWorthMirroring(work, product, kRateOfCore);
  if (!product.bounds.empty()) work.remark({Remark::SkipsTiles, product.site});
  if (isMirrored) {
    work.remark({Remark::Symmetric, product.site});
    product.bounds.push_back(product.sides[kRows][0].index - product.sides[kColumns][0].index);
  }
  // Lower tiles waste less beside the diagonal, and taller ones copy their panels less often.
  const bool isTall =
      work.assume.prefer(le(2 * kTallCpuProduct, work.itemCount(product.sides[kRows])));
  const std::array lengths{work.tuned("product_rows", kCpuProductRows / (isTall ? 1 : 2)),
                           work.tuned("product_columns", kCpuProductColumns)};
  std::vector<Stage> stages;
  for (Factor& factor : product.factors) {
    if (factor.side == kColumns)
      stages.push_back(packFactor(work, product, factor, true, lengths[kColumns]));
    if (factor.side == kRows && !isLoadAlongLoop(work, factor))
      stages.push_back(packFactor(work, product, factor, false, 1));
  }
  Stage main{.axes = product.batch};
  Dimensions within;
  std::array<Stretch, 2> stretches;
  std::array<Expr, 2> place, padded;
  for (const Side side : {kRows, kColumns}) {
    const Dimensions& dims = product.sides.at(side);
    const Expr length = work.integer(lengths.at(side));
    const Dimension& tile = main.axes.emplace_back(
        Dimension{work.newIndex("tile"), ceilDiv(work.itemCount(dims), length)});
    stretches.at(side) = {tile.index * length, length};
    place.at(side) =
        tile.index * length +
        within.emplace_back(Dimension{work.newIndex(dims.back().index.name()), length}).index;
    padded.at(side) = tile.extent * length;
  }
  main.axes.insert(main.axes.end(), within.begin(), within.end());
  const Dimension chunk{work.newIndex("chunk"), work.integer(1)};
  const StoredTotals totals(work, product, chunk, padded);
  main.body = sumsOf(work, product, place,
                     tilesWithTerms(work, product, stretches, product.depth, 1), totals);
  substitute(main.body, {{chunk.index, work.integer(0)}});
  simplify(work, main.body);
  stages.push_back(std::move(main));
  stages.push_back(totals.finish(isMirrored));
  return stages;
}

}  // namespace ndk::middle
