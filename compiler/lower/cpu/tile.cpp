#include "compiler/lower/cpu/tile.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/lower/cpu/peel_edges.h"
#include "compiler/plan/cpu/thresholds.h"
#include "compiler/transform/jam.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Code generation transposes in registers of 128 bits, which every x86 has.
constexpr int kWideLoadBytes = 16;

class Tiler {
 public:
  Tiler(Workspace& work, const CpuSchedule& schedule, const Span& rows, const Span& columns)
      : work_(work), schedule_(schedule), rows_(rows), columns_(columns) {}

  Block plain(Block body) {
    Stmt row = loopOver(columns_, schedule_.vectors, std::move(body));
    if (schedule_.vectors == 0) row.unroll = schedule_.unroll;
    std::optional<PeeledLoop> parts =
        schedule_.peelsEdges ? peelEdges(work_, row, columns_.extent, rows_.index) : std::nullopt;
    if (!parts) return overRows(row);
    work_.remark({Remark::PeeledEdges});
    if (schedule_.buffersRows) return throughBuffers(row);
    Block out = overRows(parts->interior);
    append(out, fresh(loopOver(rows_, 0, {std::move(parts->edges)})));
    return out;
  }

  Block transposing(Block body) {
    Block out;
    for (Stmt& stmt : body) {
      if (!isPacked(stmt)) continue;
      const Element cell{allocateLocal(work_, out, "panel", stmt.results[0].type(),
                                       {schedule_.rows, schedule_.columns + kPanelPadding}),
                         {placeIn(rows_), placeIn(columns_)}};
      append(out, fresh(loopOver(columns_, 1, copyColumn(stmt, cell))));
    }
    append(out, plain(std::move(body)));
    return out;
  }

  Block blocked(Block body) {
    const auto position = std::ranges::find_if(body, [&](const Stmt& stmt) {
      return stmt.kind == StmtKind::For && stmt.results[0] == schedule_.blockedLoop;
    });
    Stmt loop = *position;
    const Expr begin = loop.operands[0], trips = tripsOf(work_, loop);
    const bool resumes =
        work_.request.aheadOfTime || !work_.assume.require(le(trips, schedule_.depth));
    const Expr turn = work_.newIndex("turn");
    const Expr turns = resumes ? max(ceilDiv(trips, schedule_.depth), 1) : work_.integer(1);
    const Expr first = begin + turn * schedule_.depth;
    const Span iterations{loop.results[0], first,
                          first + min(trips - turn * schedule_.depth, schedule_.depth)};
    loop.operands = {iterations.begin, iterations.end, work_.integer(1)};
    Block out;
    Block eachTurn = fillPanels(loop, iterations, out);
    auto [resume, suspend] = resumes ? carryAcrossTurns(loop, out) : std::pair<Block, Block>();

    Block item(body.begin(), position);
    item.push_back(makeIf(lt(0, turn), std::move(resume)));
    item.push_back(std::move(loop));
    item.push_back(makeIf(lt(turn + 1, turns), std::move(suspend), {position + 1, body.end()}));
    append(eachTurn, overRows(loopOver(columns_, schedule_.vectors, std::move(item))));
    out.push_back(loopOver({turn, work_.integer(0), turns}, 0, std::move(eachTurn)));
    return out;
  }

 private:
  static Expr placeIn(const Span& span) { return span.index - span.begin; }

  Block fresh(Stmt stmt) { return freshCopy(work_.context, {std::move(stmt)}); }

  bool isPacked(const Stmt& stmt) const {
    return stmt.kind == StmtKind::Load && schedule_.packed.contains(stmt.results[0]);
  }

  /// Makes `access` load from `cell`, and gives the code that fills the cell.
  Block redirect(Stmt& access, const Element& cell) {
    Block copy;
    const Expr value = load(work_, copy, elementOf(access));
    copy.push_back(makeStore(cell, value));
    access = makeLoad(access.results[0], cell);
    return copy;
  }

  /// Redirects the packed loads of `loop` to panels, allocated in `out`, and gives the code that
  /// fills those for one turn.
  Block fillPanels(Stmt& loop, const Span& iterations, Block& out) {
    Block fills;
    for (Stmt& stmt : loop.body) {
      if (!isPacked(stmt)) continue;
      const Element cell{allocateLocal(work_, out, "panel", stmt.results[0].type(),
                                       {schedule_.depth, schedule_.columns}),
                         {placeIn(iterations), placeIn(columns_)}};
      append(fills, fresh(loopOver(iterations, 0, {loopOver(columns_, 1, redirect(stmt, cell))})));
    }
    return fills;
  }

  /// Between its turns an item keeps what `loop` carries in arrays, allocated in `out`, so that the
  /// iterations keep their order. Gives the code that restores those values, and that saves them.
  std::pair<Block, Block> carryAcrossTurns(const Stmt& loop, Block& out) {
    Block resume, suspend;
    for (const Expr variable : assignedBy(loop)) {
      const Element cell{allocateLocal(work_, out, variable.name(), variable.type(),
                                       {schedule_.rows, schedule_.columns}),
                         {placeIn(rows_), placeIn(columns_)}};
      const Expr saved = load(work_, resume, cell);
      resume.push_back(makeAssign(variable, saved));
      suspend.push_back(makeStore(cell, variable));
    }
    return {std::move(resume), std::move(suspend)};
  }

  /// As `redirect`, for all the rows of one column. Where they are adjacent it loads several of
  /// them at once, which code generation transposes in registers.
  Block copyColumn(Stmt& access, const Element& cell) {
    const Type type = access.results[0].type();
    const Expr stride =
        work_.algebra.strideOf(work_.offsetOf(access.array, access.indices), rows_.index);
    const bool isWide = stride && stride.is(1) && !isComplex(type);
    const Block single = redirect(access, cell);
    if (!isWide) return {loopOver(rows_, 0, single)};

    const int count = kWideLoadBytes / sizeOf(type);
    const Expr group = work_.newIndex("group"), groups = (rows_.end - rows_.begin) / count;
    Block wide{makeLoad(work_.context.variable("cell", type), elementOf(single[0]))};
    for (int k = 0; k < count; ++k) {
      if (k > 0) wide[0].results.push_back(work_.context.variable("cell", type));
      wide.push_back(
          makeStore({cell.array, {cell.indices[0] + k, cell.indices[1]}}, wide[0].results[k]));
    }
    substitute(wide, {{rows_.index, rows_.begin + group * count}});
    return {loopOver({group, work_.integer(0), groups}, 0, std::move(wide)),
            loopOver({rows_.index, rows_.begin + groups * count, rows_.end}, 0, single)};
  }

  /// Non-temporal stores must be whole vectors, so the interior and the edges of each row are put
  /// together in local arrays.
  Block throughBuffers(Stmt row) {
    Block out, flush;
    for (Stmt& stmt : row.body) {
      if (stmt.kind != StmtKind::Store || !stmt.isNonTemporal) continue;
      const Element cell{
          allocateLocal(work_, out, "row", stmt.operands[0].type(), {schedule_.columns}),
          {placeIn(columns_)}};
      Stmt store = std::exchange(stmt, makeStore(cell, stmt.operands[0]));
      store.operands[0] = load(work_, flush, cell);
      flush.push_back(std::move(store));
    }
    std::optional<PeeledLoop> parts = peelEdges(work_, row, columns_.extent, rows_.index);
    Block each =
        parts ? Block{std::move(parts->interior), std::move(parts->edges)} : Block{std::move(row)};
    append(each, fresh(loopOver(columns_, schedule_.vectors, std::move(flush))));
    append(out, fresh(loopOver(rows_, 0, std::move(each))));
    return out;
  }

  /// Runs `row` for each of the rows: in jammed groups, and then singly for those left over.
  Block overRows(const Stmt& row) {
    const int count = schedule_.jammedRows;
    if (count == 1) return fresh(loopOver(rows_, 0, {row}));
    const Expr group = work_.newIndex("group"), lane = work_.newIndex("lane");
    const Expr groups = (rows_.end - rows_.begin) / count;
    Stmt together = row;
    substitute(together.body, {{rows_.index, rows_.begin + group * count + lane}});
    together.body = jam(work_, together.body, lane, count);
    Block out = fresh(loopOver({group, work_.integer(0), groups}, 0, {std::move(together)}));
    append(out, fresh(loopOver({rows_.index, rows_.begin + groups * count, rows_.end}, 0, {row})));
    return out;
  }

  Workspace& work_;
  const CpuSchedule& schedule_;
  Span rows_;
  Span columns_;
};

}  // namespace

Block runTile(Workspace& work, const CpuSchedule& schedule, Block item, const Span& rows,
              const Span& columns) {
  Tiler tiler(work, schedule, rows, columns);
  if (schedule.kind == CpuSchedule::Kind::Blocked) return tiler.blocked(std::move(item));
  if (schedule.kind == CpuSchedule::Kind::Transposing) return tiler.transposing(std::move(item));
  return tiler.plain(std::move(item));
}

}  // namespace ndk::middle
