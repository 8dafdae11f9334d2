#include "compiler/lower/gpu/stage_rows.h"

#include "compiler/analysis/loops.h"
#include "compiler/lower/gpu/lane_axis.h"
#include "compiler/plan/gpu/own_rows.h"
#include "compiler/transform/expand_updates.h"
#include "compiler/transform/mask_effects.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The loads of a few iterations can then be made ahead of the arithmetic that waits on itself.
constexpr int kUnroll = 4;

class RowStager {
 public:
  RowStager(Workspace& work, const LaneAxis& lanes, int width, const ExprSet& stale)
      : work_(work), lanes_(lanes), width_(width), stale_(stale) {}

  void stage(Stmt loop, const StagedLoop& staged, Block& out) {
    work_.remark({Remark::StagedRows, loop.site, {}, width_});
    const std::vector<ArrayId> tiles = tilesFor(staged.rows);
    const Expr begin = loop.operands[0], end = begin + tripsOf(work_, loop),
               number = work_.newIndex("tile");
    const Expr first = begin - staged.lead + number * width_,
               iteration = first + lanes_.lane % width_;
    Block start, loads, fills, stores;
    for (std::size_t k = 0; k < tiles.size(); ++k) {
      const OwnRow& row = staged.rows[k];
      forEachCell(
          row, loop.results[0], max(min(iteration + width_, end - 1), begin),
          [&](Element element, Expr lane) {
            if (!row.isLoaded) return;
            const Expr next = work_.context.mutableVariable("next", work_[tiles[k]].type);
            start.push_back(makeLet(next, work_.context.integer(0, next.type())));
            loads.push_back(makeAssign(next, load(work_, loads, clamped(std::move(element), row))));
            fills.push_back(makeStore(cellOf(tiles[k], lane), next));
          });
      forEachCell(row, loop.results[0], iteration, [&](Element element, Expr lane) {
        Block copy;
        if (row.isStored)
          copy.push_back(makeStore(std::move(element), load(work_, copy, cellOf(tiles[k], lane))));
        stores.push_back(makeIf(lanes_.exists(lane), std::move(copy)));
      });
    }
    redirect(loop, staged.rows, tiles, loop.results[0] - first);
    loop.operands[0] = max(first, begin);
    loop.operands[1] = min(first + width_, end);
    loop.loopKind = LoopKind::Serial;
    loop.unroll = hasLoop(loop.body) ? 1 : kUnroll;
    // A thread fills the very cells that it emptied, so no barrier lies between the two.
    const Expr count =
        select(lt(begin, end), ceilDiv(end - begin + staged.lead, width_), work_.integer(0));
    append(start, {makeBarrier(), makeIf(lt(0, count), freshCopy(work_.context, loads,
                                                                 {{number, work_.integer(-1)}}))});
    append(fills,
           {makeBarrier(), makeIf(lt(number + 1, count), std::move(loads)), std::move(loop),
            makeBarrier(), makeIf(le(begin, iteration) & lt(iteration, end), std::move(stores))});
    append(out, std::move(start));
    out.push_back(makeFor(number, work_.integer(0), count, work_.integer(1), std::move(fills)));
    out.back().unroll = 1;
    out.push_back(makeBarrier());
  }

 private:
  /// Each iteration starts by loading the rows that it only loads, so others may be stored over
  /// them.
  std::vector<ArrayId> tilesFor(const std::vector<OwnRow>& rows) {
    std::map<Type, std::array<std::size_t, 2>> next;  // For those only loaded, and only stored.
    std::vector<ArrayId> tiles(rows.size());
    for (const bool isBoth : {true, false}) {
      for (std::size_t k = 0; k < rows.size(); ++k) {
        if ((rows[k].isLoaded && rows[k].isStored) != isBoth) continue;
        const Type type = work_[rows[k].element.array].type;
        std::array<std::size_t, 2>& own = next[type];
        const std::size_t place = own[rows[k].isStored ? 1 : 0]++;
        if (isBoth) ++own[0];
        // With rows of odd length, the threads that go down a column use different banks.
        if (place == pool_[type].size())
          pool_[type].push_back(
              work_.addArray("row_tile", type, Space::Shared,
                             {work_.integer(lanes_.lanes), work_.integer(width_ + 1)}));
        tiles[k] = pool_[type][place];
      }
    }
    return tiles;
  }

  Element cellOf(ArrayId tile, Expr lane) const { return {tile, {lane, lanes_.lane % width_}}; }

  /// Visits the elements of `row` that this thread moves, each with the lane whose own it is.
  void forEachCell(const OwnRow& row, Expr induction, Expr iteration,
                   const std::function<void(Element, Expr)>& visit) {
    for (int k = 0; k < width_; ++k) {
      const Expr lane = lanes_.lane / width_ + k * (lanes_.lanes / width_);
      Element element = row.element;
      for (Expr& index : element.indices)
        index = substitute(index, {{lanes_.axis.index, lanes_.item(lane)}, {induction, iteration}});
      visit(std::move(element), lane);
    }
  }

  /// The proof that a load is in range may rest on a condition around it.
  Element clamped(Element element, const OwnRow& row) {
    for (std::size_t dim = 0; dim < element.indices.size() && row.isConditional; ++dim)
      element.indices[dim] =
          remap(Boundary::Nearest, element.indices[dim], work_[element.array].shape[dim]);
    return element;
  }

  void redirect(Stmt& loop, const std::vector<OwnRow>& rows, const std::vector<ArrayId>& tiles,
                Expr column) {
    Block first, last;
    for (std::size_t k = 0; k < rows.size(); ++k) {
      const Element cell{tiles[k], {lanes_.lane, column}};
      const Expr value =
          work_.context.mutableVariable(work_[rows[k].element.array].name, work_[tiles[k]].type);
      first.push_back(makeLet(value, rows[k].isLoaded ? load(work_, first, cell)
                                                      : work_.context.integer(0, value.type())));
      if (rows[k].isStored) last.push_back(makeStore(cell, value));
      forEachStmt(loop.body, [&](Stmt& stmt) {
        if (!stmt.isAccess() || stmt.array != rows[k].element.array ||
            stmt.indices != rows[k].element.indices)
          return;
        stmt =
            stmt.isWrite() ? makeAssign(value, stmt.operands[0]) : makeLet(stmt.results[0], value);
      });
    }
    maskEffects(work_, loop.body, lanes_.exists(lanes_.lane), stale_);
    loop.body.insert(loop.body.begin(), first.begin(), first.end());
    append(loop.body, std::move(last));
  }

  Workspace& work_;
  const LaneAxis& lanes_;
  int width_;
  const ExprSet& stale_;
  std::map<Type, std::vector<ArrayId>> pool_;
};

}  // namespace

void stageRows(Workspace& work, Stage& stage) {
  if (!contains(stage.body, StmtKind::For)) return;
  Stage plain = stage;
  expandOwnUpdates(work, plain);
  const std::optional<StagedRows> plan = chooseStagedRows(work, plain);
  if (!plan) return;
  const LaneAxis lanes = splitIntoLanes(work, stage, plan->threads, 1);
  const ExprSet stale = staleIn(work, plain.body);
  RowStager stager(work, lanes, plan->width, stale);
  stage.body.clear();
  for (std::size_t at = 0; at < plain.body.size(); ++at) {
    Block code{std::move(plain.body[at])};
    if (const auto staged = std::ranges::find(plan->loops, at, &StagedLoop::statement);
        staged != plan->loops.end()) {
      stager.stage(std::move(code[0]), *staged, stage.body);
      continue;
    }
    maskEffects(work, code, lanes.exists(lanes.lane), stale);
    append(stage.body, std::move(code));
  }
  substitute(stage.body, {{lanes.axis.index, lanes.item(lanes.lane)}});
}

}  // namespace ndk::middle
