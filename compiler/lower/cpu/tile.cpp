#include "compiler/lower/cpu/tile.h"

#include <optional>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/lower/cpu/peel_edges.h"
#include "compiler/plan/cpu/vectors.h"
#include "compiler/transform/jam.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Keeps the elements of a panel's column out of each other's cache sets.
constexpr int kPadding = 16;
constexpr int kWidestLoad = 16;

class Tiler {
 public:
  Tiler(Workspace& work, const CpuSchedule& schedule, const Span& rows, const Span& columns)
      : work_(work), schedule_(schedule), rows_(rows), columns_(columns) {}

  Block plain(Block body) {
    Stmt row = loopOver(columns_, schedule_.vectors, std::move(body));
    if (schedule_.vectors == 0 && isTinyAndScattered(row.body)) row.unroll = 4;
    const bool splits = work_.assume.isInformed() && !anyStmt(row.body, &Stmt::isVectorLoop);
    std::optional<Interior> parts =
        splits ? splitOffEdges(work_, row, columns_.extent, rows_.index) : std::nullopt;
    if (!parts) return overRows(row);
    work_.remark({Remark::PeeledEdges});
    if (schedule_.buffersRows) return throughBuffers(row);
    Block out = overRows(parts->loop);
    append(out, fresh(loopOver(rows_, 0, {std::move(parts->edges)})));
    return out;
  }

  Block transposing(Block body) {
    Block out;
    for (Stmt& stmt : body) {
      if (!isPacked(stmt)) continue;
      const Element cell{allocate(work_, out, "panel", stmt.results[0].type(),
                                  {schedule_.rows, schedule_.columns + kPadding}),
                         {placeIn(rows_), placeIn(columns_)}};
      append(out, fresh(loopOver(columns_, 1, copyColumn(stmt, cell))));
    }
    append(out, plain(std::move(body)));
    return out;
  }

  /// Between its turns, an item keeps what the loop carries in a local array. So the rounds keep
  /// their order.
  Block blocked(Block body) {
    const auto position = body.begin() + static_cast<std::ptrdiff_t>(schedule_.loop);
    Stmt loop = *position;
    const Expr begin = loop.operands[0], trips = tripsOf(work_, loop);
    const bool resumes =
        work_.request.aheadOfTime || !work_.assume.require(le(trips, schedule_.depth));
    const Expr turn = work_.newIndex("turn");
    const Expr turns = resumes ? max(ceilDiv(trips, schedule_.depth), 1) : work_.integer(1);
    Block out, eachTurn;
    const Expr first = begin + turn * schedule_.depth;
    const Span rounds{loop.results[0], first,
                      first + min(trips - turn * schedule_.depth, schedule_.depth)};
    loop.operands = {rounds.begin, rounds.end, work_.integer(1)};
    for (Stmt& stmt : loop.body) {
      if (!isPacked(stmt)) continue;
      const Element cell{allocate(work_, out, "panel", stmt.results[0].type(),
                                  {schedule_.depth, schedule_.columns}),
                         {placeIn(rounds), placeIn(columns_)}};
      append(eachTurn, fresh(loopOver(rounds, 0, {loopOver(columns_, 1, redirect(stmt, cell))})));
    }

    Block item(body.begin(), position), resume, suspend;
    for (const Expr variable : resumes ? assignedBy(loop) : std::vector<Expr>()) {
      const Element cell{allocate(work_, out, variable.name(), variable.type(),
                                  {schedule_.rows, schedule_.columns}),
                         {placeIn(rows_), placeIn(columns_)}};
      const Expr saved = load(work_, resume, cell);
      resume.push_back(makeAssign(variable, saved));
      suspend.push_back(makeStore(cell, variable));
    }
    item.push_back(makeIf(lt(0, turn), std::move(resume)));
    item.push_back(std::move(loop));
    item.push_back(makeIf(lt(turn + 1, turns), std::move(suspend), {position + 1, body.end()}));
    append(eachTurn, overRows(loopOver(columns_, schedule_.vectors, std::move(item))));
    out.push_back(loopOver({turn, work_.integer(0), turns}, 0, std::move(eachTurn)));
    return out;
  }

 private:
  static Expr placeIn(const Span& span) { return span.index - span.begin; }
  static Stmt loopOver(const Span& span, int vectors, Block body) {
    return vectorLoop(span.index, span.begin, span.end, vectors, std::move(body));
  }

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

  /// As `redirect`, for all the rows of one column. Where they are adjacent it loads 16 bytes of
  /// them at once, which code generation transposes in registers.
  Block copyColumn(Stmt& access, const Element& cell) {
    const Type type = access.results[0].type();
    const Expr stride =
        work_.algebra.strideOf(work_.offsetOf(access.array, access.indices), rows_.index);
    const bool isWide = stride && stride.is(1) && !isComplex(type);
    const Block single = redirect(access, cell);
    if (!isWide) return {loopOver(rows_, 0, single)};

    const int count = kWidestLoad / sizeOf(type);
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

  /// Streams must be whole vectors, so the interior and the edges of each row meet in local arrays.
  Block throughBuffers(Stmt row) {
    Block out, flush;
    for (Stmt& stmt : row.body) {
      if (stmt.kind != StmtKind::Store || !stmt.isNonTemporal) continue;
      const Element cell{allocate(work_, out, "row", stmt.operands[0].type(), {schedule_.columns}),
                         {placeIn(columns_)}};
      Stmt streamed = std::exchange(stmt, makeStore(cell, stmt.operands[0]));
      streamed.operands[0] = load(work_, flush, cell);
      flush.push_back(std::move(streamed));
    }
    std::optional<Interior> parts = splitOffEdges(work_, row, columns_.extent, rows_.index);
    Block each =
        parts ? Block{std::move(parts->loop), std::move(parts->edges)} : Block{std::move(row)};
    append(each, fresh(loopOver(columns_, schedule_.vectors, std::move(flush))));
    append(out, fresh(loopOver(rows_, 0, std::move(each))));
    return out;
  }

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

Block runTile(Workspace& work, const CpuSchedule& schedule, Block body, const Span& rows,
              const Span& columns) {
  Tiler tiler(work, schedule, rows, columns);
  if (schedule.kind == CpuSchedule::Kind::Blocked) return tiler.blocked(std::move(body));
  if (schedule.kind == CpuSchedule::Kind::Transposing) return tiler.transposing(std::move(body));
  return tiler.plain(std::move(body));
}

ArrayId allocate(Workspace& work, Block& out, std::string name, Type type,
                 const std::vector<int>& shape) {
  std::vector<Expr> extents;
  for (const int extent : shape) extents.push_back(work.integer(extent));
  const ArrayId array = work.addArray(std::move(name), type, Space::Local, std::move(extents));
  out.push_back(makeAllocate(array));
  out.back().isZeroed = false;
  return array;
}

Stmt vectorLoop(Expr index, Expr begin, Expr end, int vectors, Block body) {
  Stmt loop = makeFor(index, begin, end, index.context().integer(1), std::move(body));
  loop.loopKind = vectors > 0 ? LoopKind::Vector : LoopKind::Serial;
  loop.unroll = vectors;
  return loop;
}

}  // namespace ndk::middle
