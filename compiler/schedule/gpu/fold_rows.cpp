#include "compiler/schedule/gpu/fold_rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/schedule/gpu/plan.h"
#include "compiler/schedule/loops.h"

namespace ndk::schedule {
namespace {

using namespace ir;

/// With fewer long rows than this, their sums would be a large part of the traffic.
constexpr int kMinLongRows = 64;

/// True if the loop only reads, and cannot tell a row's end from the start of the next.
bool readsWholeRows(Workspace& work, const Stmt& loop, const Dimension& column) {
  const Dimension row{loop.results[0], loop.operands[1]};
  const ExprSet both{row.index, column.index};
  const auto usesEither = [&](Expr expr) { return mentionsAny(expr, both); };
  return std::ranges::all_of(loop.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Load) return isContiguousAcross(work, stmt, row, column);
    const bool computes = stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Assign;
    return computes && !usesEither(stmt.operands[0]);
  });
}

/// True if the loop needs nothing from the statements before it but its sums.
bool standsAlone(const Nest& nest, std::size_t at) {
  const Stmt& loop = nest.body[at];
  ExprSet earlier =
      declaredIn({nest.body.begin(), nest.body.begin() + static_cast<std::ptrdiff_t>(at)});
  for (const Expr sum : assignedBy(loop)) earlier.erase(sum);
  return !anyStmt(loop, [&](const Stmt& stmt) {
    bool uses = false;
    forEachUse(stmt, [&](Expr use) { uses = uses || mentionsAny(use, earlier); });
    return uses;
  });
}

/// How many rows to take as one; 1 if that gains nothing.
int rowsToFold(Workspace& work, const Nest& nest, std::size_t at) {
  const Stmt& loop = nest.body[at];
  const Dimension& column = nest.axes.back();
  if (!canCut(work, nest, at) || !loop.operands[0].is(0) || assignedBy(loop).empty() ||
      column.extent.integer() || !readsWholeRows(work, loop, column) || !standsAlone(nest, at)) {
    return 1;
  }
  Traffic traffic(work, nest);
  const std::vector<Stream> loads = traffic.heavyIn(loop);
  const int width = naturalWidth(traffic, loads, column.index);
  const bool isUnaligned = vectorWidth(work, traffic, loads, column.index, work.integer(0)) < width;
  const ExprMap corner{{loop.results[0], work.integer(0)}, {column.index, work.integer(0)}};
  const auto startsAligned = [&](const Stream& stream) {
    const int count = std::min(width, 16 / stream.bytes);
    return work.isAligned(stream.access->array, substitute(stream.offset, corner), count);
  };
  const bool gains = isUnaligned && std::ranges::all_of(loads, startsAligned);
  return gains && work.assume.prefer(le(kMinLongRows * width, loop.operands[1])) ? width : 1;
}

Nest fold(Workspace& work, Nest& nest, std::size_t at, int count) {
  Stmt& loop = nest.body[at];
  const Expr longRows = tripsOf(work, loop) / count,
             longRow = work.newIndex(loop.results[0].name());
  const Dimension part{work.newIndex("row"), work.integer(count)};
  Nest first{nest.axes, {}, nest.purpose, nest.when};
  first.axes.insert(first.axes.end() - 1, part);

  Block stores, gather;
  for (const auto& [sum, combine] : examineLoop(work, loop).accumulators) {
    const Element partial = elementForEachItem(work, first.axes, "partial", sum.type());
    first.body.push_back(makeLet(sum, identityOf(work.context, combine, sum.type())));
    stores.push_back(makeStore(partial, sum));
    const Expr value = load(work, gather, partial);
    gather.push_back(makeUpdate(sum, combine, value));
  }
  Stmt& sums = first.body.emplace_back(loop);
  substitute(sums.body, {{loop.results[0], longRow * count + part.index}});
  sums.results[0] = longRow;
  sums.operands[1] = longRows;
  append(first.body, std::move(stores));
  first.body = freshCopy(work.context, first.body);
  tidy(work, first.body);

  work.remark(
      loop.site,
      fmt::format(
          "rows do not start on 16-byte boundaries, so every {} of them are summed as one long row",
          count));
  loop.operands[0] = longRows * count;
  loop.acrossItems = false;
  Stmt parts = loopOverItems(part, std::move(gather));
  nest.body.insert(nest.body.begin() + static_cast<std::ptrdiff_t>(at),
                   freshCopy(work.context, {parts})[0]);
  nest.purpose = "folding the long rows";
  tidy(work, nest.body);
  return first;
}

}  // namespace

std::optional<Nest> foldRows(Workspace& work, Nest& nest) {
  if (!work.assume.isInformed() || !nest.blockShape.empty() || !nest.purpose.empty()) return {};
  if (nest.axes.empty() || nest.axes.size() + 2 > kMaxRank) return {};
  for (std::size_t at = 0; at < nest.body.size(); ++at) {
    const int count = rowsToFold(work, nest, at);
    if (count > 1 && tuned(work, nest, "fold", 1) != 0) return fold(work, nest, at, count);
  }
  return std::nullopt;
}

}  // namespace ndk::schedule
