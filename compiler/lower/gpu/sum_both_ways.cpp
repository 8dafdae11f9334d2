#include "compiler/lower/gpu/sum_both_ways.h"

#include "compiler/analysis/accumulations.h"
#include "compiler/lower/gpu/group_reduce.h"
#include "compiler/plan/gpu/hardware.h"
#include "compiler/plan/matrix_sums.h"
#include "compiler/transform/order_axes.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A thread has so many columns, and loads so many rows of them before it waits for any.
constexpr int kColumnsPerThread = 4;
constexpr int kRowsAtOnce = 4;
/// The parts of the columns' sums are then under a hundredth of the matrix.
constexpr int kRowsPerChunk = 128;
constexpr int kWarpsPerBlock = 4;
constexpr int kMostStatements = 24;

struct Sum {
  Stmt update;
  bool isDown = false;  ///< It keeps the columns apart.
  ArrayId parts = ArrayId::None;

  Expr identity() const {
    return identityOf(update.operands[0].context(), update.combine, update.operands[0].type());
  }
};

/// Nothing, unless the item only computes terms from inputs, for sums of both kinds.
std::vector<Sum> sumsOf(Workspace& work, const Stage& stage) {
  const std::set<ArrayId> written = arraysWritten(stage.body),
                          ordered = orderedArrays(work, stage.body);
  const ExprSet own = declaredIn(stage.body);
  std::vector<Sum> sums;
  for (const Stmt& stmt : stage.body) {
    if (stmt.kind == StmtKind::Let ||
        (stmt.kind == StmtKind::Load && !written.contains(stmt.array)))
      continue;
    const auto keeps = [&](const Dimension& axis) {
      return std::ranges::count(stmt.indices, axis.index) != 0;
    };
    const bool isDown = keeps(stage.axes[1]);
    if (!stmt.contends || ordered.contains(stmt.array) || mentionsAny(stmt.indices, own) ||
        !keeps(stage.axes[isDown ? 1 : 0]) ||
        mentionsAny(stmt.indices, {stage.axes[isDown ? 0 : 1].index}))
      return {};
    sums.push_back({stmt, isDown});
  }
  const auto downs = std::ranges::count(sums, true, &Sum::isDown);
  return downs > 0 && downs < std::ssize(sums) && sums.size() == written.size()
             ? sums
             : std::vector<Sum>();
}

class Summer {
 public:
  Summer(Workspace& work, Stage stage, std::vector<Sum> sums)
      : work_(work),
        stage_(std::move(stage)),
        sums_(std::move(sums)),
        rows_(stage_.axes[0]),
        columns_(stage_.axes[1]) {
    int widest = 1;
    for (const ArrayId array : arraysLoaded(stage_.body))
      widest = std::max(widest, sizeOf(work[array].type));
    packet_ = std::min(kWidestAccessBytes / widest, kColumnsPerThread);
    while (!work.isMultiple(columns_.extent, packet_)) packet_ /= 2;
  }

  std::vector<Stage> run() {
    std::vector<Stage> stages{{.axes = {chunk_, band_, {lane_, work_.integer(kWarp)}},
                               .when = stage_.when,
                               .blockShape = {1, kWarpsPerBlock, kWarp},
                               .isCooperative = true}};
    for (Sum& sum : sums_) stages.push_back(addUpParts(sum));
    Block& body = stages[0].body;
    Block after;
    for (const Sum& sum : sums_) {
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
  Stage addUpParts(Sum& sum) {
    const Dimension kept = sum.isDown ? columns_ : rows_;
    const Dimension part{work_.newIndex("part"), sum.isDown ? chunk_.extent : band_.extent};
    sum.parts = work_.addArray(work_[sum.update.array].name, sum.identity().type(),
                               Space::Temporary, {part.extent, kept.extent});
    Stage stage{.axes = {part, kept}, .when = stage_.when, .role = Role::CombineChunks};
    Stmt update = sum.update;
    update.operands = {load(work_, stage.body, {sum.parts, {part.index, kept.index}})};
    stage.body.push_back(std::move(update));
    work_.remark({Remark::SumsShareRead, sum.update.site});
    return stage;
  }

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
      std::map<const Sum*, Expr> along;
      for (int column = 0; column < kColumnsPerThread; ++column) takeItem(row, column, along, out);
      for (const Sum& sum : sums_) {
        if (sum.isDown) continue;
        const Expr total = combineInWarp(work_, sum.update.combine, along[&sum], shuffles);
        shuffles.push_back(
            makeIf(eq(lane_, 0) & rowExists, {makeStore({sum.parts, {band_.index, row}}, total)}));
      }
    }
    append(out, std::move(shuffles));
    return out;
  }

  void takeItem(Expr row, int column, std::map<const Sum*, Expr>& along, Block& out) {
    const ExprMap place{{rows_.index, min(row, rows_.extent - 1)},
                        {columns_.index, columnAt(column)}};
    auto sum = sums_.begin();
    for (Stmt& stmt : freshCopy(work_.context, stage_.body, place)) {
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
  Stage stage_;
  std::vector<Sum> sums_;
  Dimension rows_;
  Dimension columns_;
  int rowsPerChunk_ =
      std::max(floorPowerOfTwo(work_.tuned("band_rows", kRowsPerChunk)), kRowsAtOnce);
  Dimension chunk_{work_.newIndex("chunk"), ceilDiv(rows_.extent, rowsPerChunk_)};
  Dimension band_{work_.newIndex("band"), ceilDiv(columns_.extent, kWarp* kColumnsPerThread)};
  Expr lane_ = work_.newIndex("lane");
  int packet_ = 1;  ///< So many of a thread's columns are adjacent.
  std::map<std::pair<const Sum*, int>, Expr> down_;  ///< The sum of each of its columns.
};

}  // namespace

std::vector<Stage> sumBothWays(Workspace& work, Stage stage) {
  if (!isTunable(work, stage) || stage.axes.size() != 2 ||
      statementCount(stage.body) > kMostStatements || sumsOf(work, stage).empty())
    return {std::move(stage)};
  Stage ordered = stage;
  orderAxes(work, ordered);
  if (ordered.axes.size() != 2 ||
      !isWorthOnePass(work, ordered.axes[0].extent, ordered.axes[1].extent))
    return {std::move(stage)};
  std::vector<Sum> sums = sumsOf(work, ordered);
  return Summer(work, std::move(ordered), std::move(sums)).run();
}

}  // namespace ndk::middle
