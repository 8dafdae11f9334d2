#include "compiler/product/gpu_row_loop.h"

#include "compiler/analysis/splitting.h"
#include "compiler/plan/gpu/hardware.h"
#include "compiler/product/bounds.h"
#include "compiler/product/gpu_product.h"
#include "compiler/product/multiplier.h"
#include "compiler/product/pipeline.h"
#include "compiler/product/running_scale.h"
#include "compiler/transform/mask_effects.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A thread loads the totals of so many columns at a time.
constexpr int kColumnsAtOnce = 8;

/// Waits for the threads that share a thread's row with it: its warp, if each has rows of its own.
Stmt waitForRow(const Tiling& tiling, Expr thread) {
  Stmt barrier = makeBarrier();
  if (tiling.warps[kColumns] == 1)
    barrier.operands = {convert(thread / kWarp, Type::Int32),
                        thread.context().integer(kWarp, Type::Int32)};
  return barrier;
}

/// The second product of a row loop. A tile's weights take in the `keep`s that follow them in the
/// tile, and the sums so far are scaled by them all.
class Weigher {
 public:
  Weigher(Workspace& work, const WeightedSum& plan, const TileMemory& memory, Expr thread,
          TileView rows)
      : work_(work),
        plan_(plan),
        memory_(memory),
        thread_(thread),
        rows_(rows),
        multiplier_(work, plan.product, plan.tiling, memory, thread) {}

  Block declare(const Stmt& loop) {
    Block out = multiplier_.declare();
    out.push_back(makeLet(scale_, one_));
    out.push_back(makeLet(growth_, one_));
    for (const Expr variable : assignedBy(loop))
      restart_.push_back(makeAssign(variable, define(out, variable.name(), variable)));
    return out;
  }

  /// Declares what the next column sets, and says so in `values`.
  void addColumn(ExprMap& values, Block& out) {
    out.push_back(makeLet(values[plan_.weight] = weights_.emplace_back(variable("weight")),
                          work_.context.integer(0, one_.type())));
    if (plan_.keep && !keepOfTile_)
      out.push_back(makeLet(values[plan_.keep] = keeps_.emplace_back(variable("keep")), one_));
  }

  /// Takes one `keep` that comes before all the columns of the tile, in place of theirs.
  void scaleFirst(Expr keep) { keepOfTile_ = keep; }

  /// `columns` are the present tiles of the other factors.
  Block multiply(const std::vector<TileView>& columns) {
    Block out;
    Expr later = keepOfTile_ ? keepOfTile_ : one_;
    for (std::size_t k = keeps_.size(); k-- > 0;) {
      weights_[k] = define(out, "weight", weights_[k] * later);
      later = define(out, "later", later * keeps_[k]);
      out.push_back(makeAssign(
          growth_, math(MathFunction::Fmax,
                        std::array{growth_, math(MathFunction::Abs, std::array{keeps_[k]})})));
    }
    std::vector<TileView> tiles;
    TileView next = rows_;
    for (const Factor& factor : plan_.product.factors) {
      if (factor.side != kRows) break;
      std::vector<Expr> values;
      for (const Expr weight : weights_)
        values.push_back(substitute(factor.value, {{plan_.weight, weight}}));
      memory_.store(out, next.origin + thread_ * next.pitch, values);
      tiles.push_back(next);
      next.origin = next.origin + plan_.tiling.layoutOf(plan_.product, 0).lineWords;
    }
    if (plan_.keep) {
      memory_.store(out, next.origin + thread_ * next.pitch, std::array{later});
      out.push_back(makeAssign(scale_, scale_ * later));
    }
    out.push_back(waitForRow(plan_.tiling, thread_));
    if (plan_.keep) append(out, multiplier_.scaleRows(next));
    tiles.insert(tiles.end(), columns.begin(), columns.end());
    append(out, multiplier_.multiply(tiles, {}));
    return out;
  }

  /// Puts the sums into the array. A row whose sums grew, or are not finite, runs `loop` as
  /// written.
  Block finish(Stmt loop) {
    const int length = plan_.tiling.lengths[kColumns];
    Block out = multiplier_.storeOverTiles(length + kPaddingOfSums), stores;
    const std::vector<Expr> sums =
        memory_.load(out, thread_ * (length + kPaddingOfSums), length, one_.type());
    Expr isRight = le(growth_, one_);
    for (int k = 0; k < plan_.length; ++k) {
      const Element element{plan_.array, {work_.integer(k)}};
      const Expr old = load(work_, out, element),
                 value = define(out, "value", old * scale_ + sums[k]);
      isRight = define(out, "is_right", isRight & isFinite(value));
      stores.push_back(makeStore(element, value));
    }
    expandStmts(loop.body, [&](Stmt stmt, Block& body) {
      if (stmt.kind != StmtKind::For || !plan_.loops.contains(stmt.results[0]))
        return body.push_back(std::move(stmt));
      for (int k = 0; k < plan_.length; ++k)
        append(body, freshCopy(work_.context, stmt.body, {{stmt.results[0], work_.integer(k)}}));
    });
    loop.unroll = 1;
    append(restart_, freshCopy(work_.context, {std::move(loop)}));
    out.push_back(makeIf(isRight, std::move(stores), std::move(restart_)));
    return out;
  }

 private:
  Expr variable(std::string name) {
    return work_.context.mutableVariable(std::move(name), one_.type());
  }

  Workspace& work_;
  const WeightedSum& plan_;
  const TileMemory& memory_;
  Expr thread_;
  TileView rows_;
  Multiplier multiplier_;
  Expr one_ = work_.context.integer(1, plan_.product.type());
  Expr scale_ = variable("scale");    ///< The product of all the `keep`s so far.
  Expr growth_ = variable("growth");  ///< The largest of them.
  std::vector<Expr> weights_;
  std::vector<Expr> keeps_;
  Expr keepOfTile_;
  Block restart_;  ///< Gives the carried variables their first values again.
};

class Builder {
 public:
  Builder(Workspace& work, RowLoop plan) : work_(work), plan_(std::move(plan)) {}

  std::vector<Stage> run() {
    describeTiling(work_, product_, tiling_);
    work_.remark({Remark::RowsFollow, plan_.loop.site});
    std::vector<Stage> stages = packFactors(work_, product_, tiling_);
    Multiplier multiplier(work_, product_, tiling_, memory_, thread_.index);
    Block body = ofRow(plan_.before);
    append(body, multiplier.declare());
    if (plan_.second) {
      work_.remark({Remark::SecondProduct, plan_.second->product.site});
      append(stages, packFactors(work_, plan_.second->product, plan_.second->tiling));
      append(body, weigher_.emplace(work_, *plan_.second, memory_, thread_.index, totals_)
                       .declare(plan_.loop));
    }
    append(body, multiplyTiles(multiplier));
    if (weigher_) append(body, weigher_->finish(plan_.loop));
    body.push_back(makeIf(row_.exists, plan_.after));
    substitute(body, row_.indices);
    stages.push_back(
        stageOfBlocks(work_, product_, tiling_, memory_, {block_}, thread_, std::move(body)));
    stages.back().residentBlocks = tiling_.residentBlocks;
    return stages;
  }

 private:
  Block ofRow(Block code) {
    maskEffects(work_, code, row_.exists);
    return code;
  }

  Expr columnTileOf(Expr turn) const {
    return clamped(columns_.first + turn / deep_, ceilDiv(column_.extent, length_));
  }

  std::vector<TileStream> makeStreams() {
    std::vector<TileStream> streams;
    for (std::size_t k = 0; k < product_.factors.size(); ++k) {
      TileStream& stream = addStream(streams, product_, tiling_, k);
      const bool isOfRows = stream.factor.side == kRows;
      if (isOfRows && plan_.hasOneTile) stream.buffers = 1;
      stream.tileOf = [=, this](Expr turn) {
        return std::array{isOfRows ? tile_ : columnTileOf(turn), turn % deep_};
      };
    }
    for (std::size_t k = 0; plan_.second && k < plan_.second->product.factors.size(); ++k) {
      if (plan_.second->product.factors[k].side == kRows) continue;
      addStream(streams, plan_.second->product, plan_.second->tiling, k).tileOf =
          [this](Expr turn) { return std::array{work_.integer(0), columnTileOf(turn)}; };
    }
    return streams;
  }

  Block multiplyTiles(Multiplier& multiplier) {
    const std::vector<TileStream> streams = makeStreams();
    return runPipeline(work_, memory_, thread_, streams, columns_.count * deep_, 0,
                       [&](Expr turn, Block copies) {
                         std::array<std::vector<TileView>, 2> tiles;
                         for (const TileStream& stream : streams)
                           tiles.at(tiles[0].size() < product_.factors.size() ? 0 : 1)
                               .push_back({stream.bufferOf(turn), stream.layout.pitch});
                         Block out = multiplier.multiply(tiles[0], std::move(copies)),
                               atEnd = multiplier.store(totals_);
                         atEnd.push_back(waitForRow(tiling_, thread_.index));
                         append(atEnd, multiplier.reset());
                         append(atEnd, followTile(columnTileOf(turn)));
                         if (weigher_) append(atEnd, weigher_->multiply(tiles[1]));
                         out.push_back(makeIf(eq(turn % deep_, deep_ - 1), std::move(atEnd)));
                         return out;
                       });
  }

  /// The iterations of a tile. Those that have weights are all written out, to keep them in
  /// registers.
  Block followTile(Expr tile) {
    const int count = weigher_ ? length_ : kColumnsAtOnce;
    const Expr part = weigher_ ? work_.integer(0) : work_.newIndex("part");
    Block item = finishedItem(work_, product_);
    Block out;
    std::vector<ExprMap> values(count);
    for (int sum = 0; sum < std::ssize(product_.sums); ++sum) {
      const Expr word =
          totals_.origin +
          (thread_.index + std::int64_t{sum} * tiling_.lengths[kRows]) * totals_.pitch +
          part * count;
      const std::vector<Expr> totals = memory_.load(out, word, count, product_.type());
      for (int k = 0; k < count; ++k) values[k][product_.sums[sum].total] = totals[k];
    }
    for (int k = 0; k < count; ++k) values[k][column_.index] = tile * length_ + part * count + k;
    if (plan_.second && plan_.second->keep) rescaleOnce(item, values, out);
    for (ExprMap& column : values) {
      if (weigher_) weigher_->addColumn(column, out);
      out.push_back(forColumn(item, column));
    }
    if (weigher_) return out;
    Stmt loop = makeFor(part, work_.integer(0), work_.integer(length_ / count), work_.integer(1),
                        std::move(out));
    loop.unroll = 1;
    loop.isOfProduct = true;
    return {makeIf(row_.exists, {std::move(loop)})};
  }

  Stmt forColumn(const Block& code, const ExprMap& values) {
    const Expr isWhole = work_.context.boolean(work_.isMultiple(column_.extent, length_));
    return makeIf(isWhole | lt(values.at(column_.index), column_.extent),
                  freshCopy(work_.context, code, values));
  }

  /// If `item` has a running scale, moves that to the tile's maximum, and leaves the rest of it.
  void rescaleOnce(Block& item, const std::vector<ExprMap>& columns, Block& out) {
    std::optional<RunningScale> scale =
        findRunningScale(work_, item, plan_.second->weight, plan_.second->keep);
    if (!scale) return;
    work_.remark({Remark::RunningScale, plan_.loop.site, scale->top.name()});
    const Expr before = define(out, "before", scale->top);
    out.push_back(makeLet(scale->check, work_.context.integer(0, scale->top.type())));
    for (const ExprMap& column : columns) out.push_back(forColumn(scale->raise, column));
    const Expr keep = define(out, "keep", scale->factorSince(before));
    for (const Expr sum : scale->sums) out.push_back(makeAssign(sum, sum * keep));
    weigher_->scaleFirst(keep);
    item = std::move(scale->add);
  }

  Workspace& work_;
  RowLoop plan_;
  Product& product_ = plan_.product;
  const Tiling& tiling_ = plan_.tiling;
  Dimension column_ = product_.sides[kColumns][0];
  int length_ = tiling_.lengths[kColumns];
  Dimension block_{work_.newIndex("tile"),
                   ceilDiv(work_.itemCount(product_.sides[kRows]), tiling_.lengths[kRows])};
  Dimension thread_{work_.newIndex("thread"), work_.integer(tiling_.threads())};
  /// The last rows go first, since in a triangle they usually have the most to do.
  Expr tile_ = clamped(max(block_.extent - 1 - block_.index, 0), block_.extent);
  Position row_ = positionIn(work_, product_.sides[kRows], tile_, tiling_.lengths[kRows],
                             thread_.index, 1, work_.integer(0));
  TileRange columns_ = columnsOfBlock();
  /// The tiles along the sum.
  Expr deep_ =
      plan_.hasOneTile ? work_.integer(1) : ceilDiv(work_.itemCount(product_.depth), tiling_.depth);
  TileMemory memory_{work_, product_.type(), wordsOf(plan_), false};
  TileView totals_{work_.integer(wordsOfStreams(plan_)), pitchOfRows(plan_)};
  std::optional<Weigher> weigher_;

  /// An iteration whose sum has no term still runs, so only the loop's own bounds rule out a tile.
  TileRange columnsOfBlock() const {
    Product loop = product_;
    loop.bounds = plan_.bounds;
    const Stretch rows{tile_ * tiling_.lengths[kRows], work_.integer(tiling_.lengths[kRows])};
    return tilesWithTerms(work_, loop, {rows, {work_.integer(0), column_.extent}}, {column_},
                          length_);
  }
};

}  // namespace

std::vector<Stage> tileRowLoop(Workspace& work, RowLoop plan) {
  return Builder(work, std::move(plan)).run();
}

}  // namespace ndk::middle
