#include "compiler/lower/cpu/sum_both_ways.h"

#include "compiler/transform/two_way_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The sums of so many columns stay in a near cache, and their parts are under a hundredth of the
/// matrix.
constexpr int kColumnsPerBand = 4096;
constexpr int kRowsPerChunk = 128;
/// So many rows run together, so that more of their loads are under way at once.
constexpr int kRowsAtOnce = 4;

class Summer {
 public:
  Summer(Workspace& work, TwoWaySums matrix) : work_(work), matrix_(std::move(matrix)) {}

  std::vector<Stage> run() {
    std::vector<Stage> stages = matrix_.addUpParts(work_, chunk_.extent, band_.extent);
    Stage main{.axes = {chunk_, band_}, .body = {clearParts()}, .when = matrix_.stage.when};
    const Expr first = chunk_.index * height_, count = min(matrix_.rows().extent - first, height_);
    main.body.push_back(takeRows(first, count / kRowsAtOnce, kRowsAtOnce));
    main.body.push_back(
        takeRows(first + count / kRowsAtOnce * kRowsAtOnce, count % kRowsAtOnce, 1));
    stages.insert(stages.begin(), std::move(main));
    return stages;
  }

 private:
  Stmt overBand(Expr column, Block body) const {
    const Expr first = band_.index * width_;
    Stmt loop = makeFor(column, first, min(first + width_, matrix_.columns().extent),
                        work_.integer(1), std::move(body));
    loop.reorder = true;
    loop.usualTrips = min(matrix_.columns().extent, width_);
    return loop;
  }

  Stmt clearParts() {
    const Expr column = work_.newIndex(matrix_.columns().index.name());
    Block stores;
    for (const TwoWaySum& sum : matrix_.sums) {
      if (sum.isDown)
        stores.push_back(makeStore({sum.parts, {chunk_.index, column}}, sum.identity()));
    }
    return overBand(column, std::move(stores));
  }

  /// Takes `turns` groups of `count` rows, from the row `first`.
  Stmt takeRows(Expr first, Expr turns, int count) {
    const Expr turn = work_.newIndex(matrix_.rows().index.name()),
               column = work_.newIndex(matrix_.columns().index.name());
    Block before, each, stores, after;
    std::vector<Expr> totals;
    for (const TwoWaySum& sum : matrix_.sums)
      totals.push_back(sum.isDown ? load(work_, each, {sum.parts, {chunk_.index, column}})
                                  : Expr());
    for (int k = 0; k < count; ++k) {
      const Expr row = first + turn * count + k;
      const std::vector<Expr> terms = termsAt(row, column, each);
      for (std::size_t s = 0; s < terms.size(); ++s) {
        const TwoWaySum& sum = matrix_.sums[s];
        if (sum.isDown) {
          totals[s] = combined(sum.update.combine, totals[s], terms[s]);
          if (k + 1 == count)
            stores.push_back(makeStore({sum.parts, {chunk_.index, column}}, totals[s]));
          continue;
        }
        const Expr along = work_.context.mutableVariable("along", sum.identity().type());
        before.push_back(makeLet(along, sum.identity()));
        each.push_back(makeAssign(along, combined(sum.update.combine, along, terms[s])));
        after.push_back(makeStore({sum.parts, {band_.index, row}}, along));
      }
    }
    append(each, std::move(stores));
    before.push_back(overBand(column, std::move(each)));
    append(before, std::move(after));
    Stmt loop = makeFor(turn, work_.integer(0), turns, work_.integer(1), std::move(before));
    loop.usualTrips = work_.integer(count == 1 ? 1 : height_ / count);
    return loop;
  }

  /// Appends the code of one item to `out`, and gives its term for each sum.
  std::vector<Expr> termsAt(Expr row, Expr column, Block& out) {
    std::vector<Expr> terms;
    const ExprMap place{{matrix_.rows().index, row}, {matrix_.columns().index, column}};
    for (Stmt& stmt : freshCopy(work_.context, matrix_.stage.body, place)) {
      if (stmt.isWrite()) {
        terms.push_back(stmt.operands[0]);
      } else {
        out.push_back(std::move(stmt));
      }
    }
    return terms;
  }

  Workspace& work_;
  TwoWaySums matrix_;
  int height_ = work_.tuned("band_rows", kRowsPerChunk);
  int width_ = work_.tuned("band_columns", kColumnsPerBand);
  Dimension chunk_{work_.newIndex("chunk"), ceilDiv(matrix_.rows().extent, height_)};
  Dimension band_{work_.newIndex("band"), ceilDiv(matrix_.columns().extent, width_)};
};

}  // namespace

std::vector<Stage> sumBothWaysInTasks(Workspace& work, Stage stage) {
  std::optional<TwoWaySums> found = findTwoWaySums(work, stage);
  return found ? Summer(work, std::move(*found)).run() : std::vector{std::move(stage)};
}

}  // namespace ndk::middle
