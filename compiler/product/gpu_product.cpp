#include "compiler/product/gpu_product.h"

#include <fmt/format.h>

#include "compiler/analysis/loops.h"
#include "compiler/plan/gpu/hardware.h"
#include "compiler/product/bounds.h"
#include "compiler/product/buffers.h"
#include "compiler/product/multiplier.h"
#include "compiler/product/pipeline.h"
#include "compiler/transform/expand_updates.h"
#include "compiler/transform/jam.h"
#include "compiler/transform/mask_effects.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Blocks go down so many rows of tiles before the next column, so that those which run together
/// find each other's factors in the cache.
constexpr int kRowsOfTilesInBand = 16;
/// A thread finishes up to so many packets at once, to have their loads in flight together.
constexpr int kMostPacketsAtOnce = 4;
constexpr int kMostJammedStatements = 192;
/// A smaller block leaves its registers to the assembler, and so can be part of a resident grid.
constexpr int kFewestRationedThreads = 256;

class Builder {
 public:
  Builder(Workspace& work, Product product, const Tiling& tiling)
      : work_(work), product_(std::move(product)), tiling_(tiling) {}

  std::vector<Stage> run() {
    describeTiling(work_, product_, tiling_);
    if (tiling_.isMirrored)
      product_.bounds.push_back(product_.sides[kRows][0].index - product_.sides[kColumns][0].index);
    std::vector<Stage> stages = packFactors(work_, product_, tiling_);
    const TileMemory memory(work_, product_.type(), words(), tiling_.engine == Engine::WarpGroups);
    Multiplier multiplier(work_, product_, tiling_, memory, thread_.index);
    Block body = multiplier.declare();
    placeBlock(body);
    append(body, multiplyTiles(memory, multiplier));
    append(body, multiplier.storeOverTiles(totals_.pitch));
    std::optional<StoredTotals> stored;
    if (!chunk_.extent.is(1) || tiling_.isMirrored)
      stored.emplace(work_, product_, chunk_, extents_);
    append(body, finishTile(memory, stored ? storeTotals(*stored) : finishedItem(work_, product_)));
    stages.push_back(stageOfBlocks(work_, product_, tiling_, memory, {chunk_, block_}, thread_,
                                   std::move(body)));
    if (stored) stages.push_back(stored->finish(tiling_.isMirrored));
    return stages;
  }

 private:
  int words() const {
    return std::max(
        tiling_.buffers * tiling_.wordsOfFactors(product_),
        static_cast<int>(product_.sums.size()) * tiling_.lengths[kRows] * totals_.pitch);
  }

  /// The bounds change nothing, but show that the indices are small.
  void placeBlock(Block& out) {
    const std::int64_t band = work_.tuned("product_band", kRowsOfTilesInBand);
    const Expr perBand = counts_[kColumns] * band, first = block_.index / perBand * band,
               inBand = block_.index % perBand;
    const Expr height = min(counts_[kRows] - first, band);
    tile_ = {define(out, "row_tile", clamped(max(first + inBand % height, 0), counts_[kRows])),
             define(out, "column_tile", clamped(max(inBand / height, 0), counts_[kColumns]))};
  }

  TileRange ownTiles() {
    const auto stretch = [&](Side side) {
      return Stretch{tile_.at(side) * tiling_.lengths.at(side),
                     work_.integer(tiling_.lengths.at(side))};
    };
    const auto [first, count] = tilesWithTerms(work_, product_, {stretch(kRows), stretch(kColumns)},
                                               product_.depth, tiling_.depth);
    if (chunk_.extent.is(1)) return {first, count};
    const Expr each = ceilDiv(count, chunk_.extent),
               skipped = max(min(chunk_.index * each, count), 0);
    return {clamped(first + skipped, ceilDiv(work_.itemCount(product_.depth), tiling_.depth)),
            max(min(each, count - skipped), 0)};
  }

  Block multiplyTiles(const TileMemory& memory, Multiplier& multiplier) {
    const TileRange own = ownTiles();
    std::vector<TileStream> streams;
    for (std::size_t k = 0; k < product_.factors.size(); ++k) {
      addStream(streams, product_, tiling_, k).tileOf = [&, k](Expr turn) {
        return std::array{tile_.at(product_.factors[k].side), own.first + turn};
      };
    }
    const int lag = tiling_.engine == Engine::WarpGroups ? 1 : 0;
    return runPipeline(work_, memory, thread_, streams, own.count, lag,
                       [&](Expr turn, Block copies) {
                         std::vector<TileView> tiles;
                         for (const TileStream& stream : streams)
                           tiles.push_back({stream.bufferOf(turn), stream.layout.pitch});
                         return multiplier.multiply(tiles, std::move(copies));
                       });
  }

  Block storeTotals(const StoredTotals& stored) {
    Block item;
    const Expr row = flatIndexOf(work_, product_.sides[kRows]),
               column = flatIndexOf(work_, product_.sides[kColumns]);
    for (std::size_t k = 0; k < product_.sums.size(); ++k)
      item.push_back(makeStore(stored.elementOf(k, row, column), product_.sums[k].total));
    return item;
  }

  /// As many columns as fill the widest store, and no more than leave each thread a packet.
  int widthFor(const Block& item, int most) {
    int width = std::min(most, tiling_.lengths[0] * tiling_.lengths[1] / tiling_.threads());
    for (const ArrayId array : arraysWritten(item))
      width = std::min(width, kWidestAccessBytes / sizeOf(work_[array].type));
    while (!work_.isMultiple(product_.sides[kColumns].back().extent, width)) width /= 2;
    return width;
  }

  Block finishTile(const TileMemory& memory, Block code) {
    Stage item{.body = std::move(code)};
    expandOwnUpdates(work_, item);
    const bool mayJam = isJammable(item.body) && !hasLoop(item.body);
    const int most =
        mayJam ? floorPowerOfTwo(kMostJammedStatements / statementCount(item.body)) : 1;
    const int width = widthFor(item.body, most);
    const int packets = tiling_.lengths[0] * tiling_.lengths[1] / (width * tiling_.threads());
    const int atOnce = std::min({packets, most / width, kMostPacketsAtOnce * (width == 1 ? 2 : 1)});
    const Expr turn = work_.newIndex("turn"), repeat = work_.newIndex("repeat"),
               element = work_.newIndex("element");
    const auto [line, place] =
        packetFor(thread_, turn * atOnce + repeat, tiling_.lengths[kColumns] / width);
    Position row = positionIn(work_, product_.sides[kRows], tile_[kRows], tiling_.lengths[kRows],
                              line, 1, work_.integer(0));
    Position column = positionIn(work_, product_.sides[kColumns], tile_[kColumns],
                                 tiling_.lengths[kColumns], place, width, element);
    Block body;
    for (int k = 0; k < std::ssize(product_.sums); ++k) {
      const Expr word = (line + std::int64_t{k} * tiling_.lengths[kRows]) * totals_.pitch +
                        place * width + element;
      const Expr total = memory.load(body, word, 1, product_.type())[0];
      body.push_back(makeLet(product_.sums[k].total, total));
    }
    row.indices.merge(column.indices);
    substitute(item.body, row.indices);
    if (mayJam) maskEffects(work_, item.body, row.exists & column.exists);
    append(body, mayJam ? std::move(item.body)
                        : Block{makeIf(row.exists & column.exists, std::move(item.body))});
    body = jam(work_, jam(work_, body, element, width), repeat, atOnce);
    Stmt loop = makeFor(turn, work_.integer(0), work_.integer(packets / atOnce), work_.integer(1),
                        std::move(body));
    loop.unroll = 1;
    return {std::move(loop)};
  }

  Workspace& work_;
  Product product_;
  const Tiling& tiling_;
  std::array<Expr, 2> extents_{work_.itemCount(product_.sides[kRows]),
                               work_.itemCount(product_.sides[kColumns])};
  std::array<Expr, 2> counts_{ceilDiv(extents_[kRows], tiling_.lengths[kRows]),
                              ceilDiv(extents_[kColumns], tiling_.lengths[kColumns])};
  Dimension chunk_{work_.newIndex("chunk"), tiling_.chunks};
  Dimension block_{work_.newIndex("tile"), counts_[kRows] * counts_[kColumns]};
  Dimension thread_{work_.newIndex("thread"), work_.integer(tiling_.threads())};
  TileView totals_{work_.integer(0), tiling_.lengths[kColumns] + kPaddingOfSums};
  std::array<Expr, 2> tile_;  ///< The number of the block's tile, along each side.
};

}  // namespace

std::vector<Stage> packFactors(Workspace& work, Product& product, const Tiling& tiling) {
  std::vector<Stage> stages;
  for (std::size_t k = 0; k < product.factors.size(); ++k) {
    const Feed& feed = tiling.feeds[k];
    if (feed.isPacked)
      stages.push_back(
          packFactor(work, product, product.factors[k], feed.isTransposed, feed.width));
  }
  return stages;
}

Stage stageOfBlocks(Workspace& work, const Product& product, const Tiling& tiling,
                    const TileMemory& memory, const Dimensions& blocks, const Dimension& thread,
                    Block body) {
  Stage stage{.axes = {{work.newIndex("batch"), work.itemCount(product.batch)}},
              .isCooperative = true};
  ExprMap indices = digitsOf(product.batch, stage.axes[0].index);
  stage.axes.insert(stage.axes.end(), blocks.begin(), blocks.end());
  stage.body = freshCopy(work.context, body, indices);
  std::erase_if(stage.axes, [&](const Dimension& axis) {
    if (axis.extent.is(1)) substitute(stage.body, {{axis.index, work.integer(0)}});
    return axis.extent.is(1);
  });
  stage.blockShape.assign(stage.axes.size(), 1);
  stage.blockShape.push_back(tiling.threads());
  stage.axes.push_back(thread);
  if (memory.isDynamic() || tiling.threads() >= kFewestRationedThreads)
    stage.residentBlocks = tiling.residentBlocks;
  return stage;
}

void describeTiling(Workspace& work, const Product& product, const Tiling& tiling) {
  Remark remark{Remark::TiledProduct, product.site,
                fmt::format("{} x {}", tiling.lengths[kRows], tiling.lengths[kColumns]),
                tiling.depth};
  const Type type = product.factors[0].value.type();
  if (tiling.engine != Engine::Threads)
    remark.parts.push_back({.kind = Remark::OnMatrixUnits,
                            .subject = type == Type::Float32 ? "TF32" : std::string(nameOf(type))});
  if (tiling.engine == Engine::WarpGroups) remark.parts.push_back({Remark::ByWarpGroups});
  if (product.isSplit) remark.parts.push_back({Remark::SplitFactor});
  work.remark(std::move(remark));
  if (!product.bounds.empty()) work.remark({Remark::SkipsTiles, product.site});
  if (tiling.isMirrored) work.remark({Remark::Symmetric, product.site});
  if (tiling.chunks && !tiling.chunks.is(1))
    work.remark({Remark::SplitReduction, product.site, product.depth[0].index.name()});
}

std::vector<Stage> tileOnGpu(Workspace& work, Product product, const Tiling& tiling) {
  return Builder(work, std::move(product), tiling).run();
}

}  // namespace ndk::middle
