#include "compiler/lower/gpu/sum_both_ways.h"

#include "compiler/lower/gpu/group_reduce.h"
#include "compiler/plan/gpu/hardware.h"
#include "compiler/transform/two_way_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A thread has so many columns, and loads so many rows of them before it waits for any.
constexpr int kColumnsPerThread = 4;
constexpr int kRowsAtOnce = 4;
/// The parts of the columns' sums are then under a hundredth of the matrix.
constexpr int kRowsPerChunk = 128;
constexpr int kWarpsPerBlock = 4;

class Summer {
 public:
  Summer(Workspace& work, TwoWaySums matrix) : work_(work), matrix_(std::move(matrix)) {
    int widest = 1;
    for (const ArrayId array : arraysLoaded(matrix_.stage.body))
      widest = std::max(widest, sizeOf(work[array].type));
    packet_ = std::min(kWidestAccessBytes / widest, kColumnsPerThread);
    while (!work.isMultiple(columns_.extent, packet_)) packet_ /= 2;
  }

  std::vector<Stage> run() {
    std::vector<Stage> stages{{.axes = {chunk_, band_, {lane_, work_.integer(kWarp)}},
                               .when = matrix_.stage.when,
                               .blockShape = {1, kWarpsPerBlock, kWarp},
                               .isCooperative = true}};
    std::ranges::move(matrix_.addUpParts(work_, chunk_.extent, band_.extent),
                      std::back_inserter(stages));
    Block& body = stages[0].body;
    Block after;
    for (const TwoWaySum& sum : matrix_.sums) {
      for (int column = 0; sum.isDown && column < kColumnsPerThread; ++column) {
        const Expr total = down_[{&sum, column}] =
            work_.context.mutableVariable("down", sum.identity().type());
        body.push_back(makeLet(total, sum.identity()));
        after.push_back(makeIf(exists(column),
                               {makeStore({sum.parts, {chunk_.index, columnAt(column)}}, total)}));
      }
    }
    const Expr turn = work_.newIndex(rows_.index.name());
    body.push_back(makeFor(turn, work_.integer(0), work_.integer(rowsPerChunk_ / kRowsAtOnce),
                           work_.integer(1),
                           takeRows(chunk_.index * rowsPerChunk_ + turn * kRowsAtOnce)));
    body.back().unroll = 1;
    append(body, std::move(after));
    return stages;
  }

 private:
  Expr packetOf(int column) const {
    return (band_.index * (kColumnsPerThread / packet_) + column / packet_) * kWarp + lane_;
  }
  Expr exists(int column) const { return lt(packetOf(column), columns_.extent / packet_); }
  /// A column or a row that does not exist stands for the last, and its terms are dropped.
  Expr columnAt(int column) const {
    return min(packetOf(column), columns_.extent / packet_ - 1) * packet_ + column % packet_;
  }

  Block takeRows(Expr first) {
    Block out, shuffles;
    for (int k = 0; k < kRowsAtOnce; ++k) {
      const Expr row = first + k, rowExists = lt(row, rows_.extent);
      std::map<const TwoWaySum*, Expr> along;
      for (int column = 0; column < kColumnsPerThread; ++column) takeItem(row, column, along, out);
      for (const TwoWaySum& sum : matrix_.sums) {
        if (sum.isDown) continue;
        const Expr total = combineInWarp(work_, sum.update.combine, along[&sum], shuffles);
        shuffles.push_back(
            makeIf(eq(lane_, 0) & rowExists, {makeStore({sum.parts, {band_.index, row}}, total)}));
      }
    }
    append(out, std::move(shuffles));
    return out;
  }

  void takeItem(Expr row, int column, std::map<const TwoWaySum*, Expr>& along, Block& out) {
    const ExprMap place{{rows_.index, min(row, rows_.extent - 1)},
                        {columns_.index, columnAt(column)}};
    auto sum = matrix_.sums.begin();
    for (Stmt& stmt : freshCopy(work_.context, matrix_.stage.body, place)) {
      if (!stmt.isWrite()) {
        out.push_back(std::move(stmt));
        continue;
      }
      const Expr counts = sum->isDown ? lt(row, rows_.extent) : exists(column);
      const Expr before = sum->isDown   ? down_[{&*sum, column}]
                          : column == 0 ? sum->identity()
                                        : along[&*sum];
      const Expr after = select(counts, combined(stmt.combine, before, stmt.operands[0]), before);
      if (sum->isDown) out.push_back(makeAssign(before, after));
      if (!sum->isDown) along[&*sum] = define(out, "along", after);
      ++sum;
    }
  }

  Workspace& work_;
  TwoWaySums matrix_;
  Dimension rows_ = matrix_.rows();
  Dimension columns_ = matrix_.columns();
  int rowsPerChunk_ =
      std::max(floorPowerOfTwo(work_.tuned("band_rows", kRowsPerChunk)), kRowsAtOnce);
  Dimension chunk_{work_.newIndex("chunk"), ceilDiv(rows_.extent, rowsPerChunk_)};
  Dimension band_{work_.newIndex("band"), ceilDiv(columns_.extent, kWarp* kColumnsPerThread)};
  Expr lane_ = work_.newIndex("lane");
  int packet_ = 1;  ///< So many of a thread's columns are adjacent.
  std::map<std::pair<const TwoWaySum*, int>, Expr> down_;  ///< The sum of each of its columns.
};

}  // namespace

std::vector<Stage> sumBothWaysInWarps(Workspace& work, Stage stage) {
  std::optional<TwoWaySums> found = findTwoWaySums(work, stage);
  return found ? Summer(work, std::move(*found)).run() : std::vector{std::move(stage)};
}

}  // namespace ndk::middle
