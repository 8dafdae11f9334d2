#include "compiler/schedule/reshape.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "compiler/schedule/device_scalars.h"
#include "compiler/schedule/jam.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/term_counts.h"
#include "compiler/schedule/traffic.h"

namespace ndk::schedule {
namespace {

using namespace ir;

/// A scattered write costs more than a scattered load, of which a few can be staged.
constexpr double kWriteWeight = 3.5;

/// The weighted mean of how far out in memory the dims lie that `axis` indexes.
double depthOf(Workspace& work, const Traffic& traffic, Expr axis) {
  double sum = 0, total = 0;
  for (const Stream& stream : traffic.streams()) {
    const Layout& layout = work.layoutOf(stream.access->array);
    int depth = kMaxRank;
    for (std::size_t dim = 0; dim < layout.strides.size(); ++dim) {
      if (layout.strides[dim].is(0) || !mentions(stream.access->indices[dim], axis)) continue;
      depth = std::min(depth, layout.depth[dim]);
    }
    if (depth == kMaxRank) continue;
    const double weight = stream.weight * (stream.isWrite() ? kWriteWeight : 1);
    sum += weight * depth;
    total += weight;
  }
  return total > 0 ? sum / total : kMaxRank;
}

bool hasFixedBounds(const Stmt& loop) {
  return isSizeExpr(loop.operands[0]) && isSizeExpr(loop.operands[1]);
}

bool isObservable(const Block& block) {
  return hasEffects(block) || contains(block, StmtKind::Assert);
}

/// True if `before` may be repeated at any time, even once `loop` has run.
bool isRepeatable(std::span<const Stmt> before, const Stmt& loop) {
  const std::set<ArrayId> written = arraysWritten(loop.body);
  const auto forbids = [&](const Stmt& stmt) {
    return stmt.isWrite() || stmt.kind == StmtKind::Print || stmt.kind == StmtKind::Allocate ||
           (stmt.kind == StmtKind::Load && written.contains(stmt.array));
  };
  return std::ranges::none_of(before, [&](const Stmt& stmt) { return anyStmt(stmt, forbids); });
}

Block slice(const Block& block, std::size_t begin, std::size_t end) {
  return {block.begin() + static_cast<std::ptrdiff_t>(begin),
          block.begin() + static_cast<std::ptrdiff_t>(end)};
}

/// Restricts the loop to chunk `index`, and gives the number of chunks.
Expr restrictToChunk(Workspace& work, Stmt& loop, const Cut& cut, Expr index) {
  const Expr begin = loop.operands[0];
  const Expr trips = tripsOf(work, loop);
  const Expr length = ceilDiv(trips, cut.chunks * cut.unit) * cut.unit;
  loop.operands[0] = begin + index * length;
  const Expr own = work.algebra.canonical(max(min(length, trips - index * length), 0));
  work.chunkLengths.insert(own);
  loop.operands[1] = loop.operands[0] + own;
  // If the host cannot tell how many chunks have any rounds, it launches them all.
  const Expr used = ceilDiv(trips, length);
  if (!needsFetch(work.request, used)) return used;
  return needsFetch(work.request, trips) ? cut.chunks : min(cut.chunks, max(trips, 1));
}

/// The first `count` statements of `nest`, for every chunk to repeat. Their long loops are left to
/// `once`, and loads of what those gave take their place.
Block repeatableStart(Workspace& work, const Nest& nest, std::size_t count,
                      std::optional<Nest>& once) {
  constexpr int kMostRepeatedRounds = 256;
  TermCounts counts(work, nest);
  Block start, first;
  for (const Stmt& stmt : std::span(nest.body).first(count)) {
    first.push_back(stmt);
    // A loop over items is one that combines the chunks of an earlier cut, which are few.
    const Expr rounds = stmt.acrossItems ? work.integer(1) : counts.iterations(stmt);
    if (rounds && work.assume.prefer(le(rounds, kMostRepeatedRounds))) {
      start.push_back(stmt);
      continue;
    }
    anyStmt(stmt, [&](const Stmt& inner) {
      if (inner.isLoop())
        work.remark(inner.site, "this loop runs once, before the chunks of a later one");
      return inner.isLoop();
    });
    once = Nest{nest.axes, {}, "the loops before the one that is cut", nest.when};
    for (const Expr variable : assignedBy(stmt)) {
      const Element kept = elementForEachItem(work, nest.axes, variable.name(), variable.type());
      first.push_back(makeStore(kept, variable));
      const Expr value = load(work, start, kept);
      start.push_back(makeAssign(variable, value));
    }
  }
  if (!once) return start;
  once->body = freshCopy(work.context, first);
  tidy(work, once->body);
  return start;
}

}  // namespace

void orderAxes(Workspace& work, Nest& nest) {
  ExprMap fixed;
  std::erase_if(nest.axes, [&](const Dimension& axis) {
    if (axis.extent.is(1)) fixed[axis.index] = work.integer(0);
    return axis.extent.is(1);
  });
  substitute(nest.body, fixed);
  if (nest.axes.size() < 2) return;
  const Traffic traffic(work, nest);
  std::vector<std::pair<double, std::size_t>> order;
  for (std::size_t k = 0; k < nest.axes.size(); ++k) {
    order.emplace_back(-depthOf(work, traffic, nest.axes[k].index), k);
  }
  std::ranges::sort(order);
  const std::vector<Dimension> before = std::exchange(nest.axes, {});
  for (const auto& [depth, k] : order) nest.axes.push_back(before[k]);
}

bool isContiguousAcross(Workspace& work, const Stmt& access, const Dimension& outer,
                        const Dimension& inner) {
  const Expr offset = work.offsetOf(access.array, access.indices);
  const Expr across = work.algebra.slope(offset, outer.index);
  const Expr along = work.algebra.slope(offset, inner.index);
  return across && along && work.algebra.distance(across, along * inner.extent) == 0;
}

bool isFreeToMerge(Workspace& work, const Block& body, const Dimension& outer,
                   const Dimension& inner) {
  const ExprSet both{outer.index, inner.index};
  return !anyStmt(body, [&](const Stmt& stmt) {
    const auto usesAxis = [&](Expr expr) { return mentionsAny(expr, both); };
    if (std::ranges::any_of(stmt.operands, usesAxis)) return true;
    if (stmt.isAccess()) return !isContiguousAcross(work, stmt, outer, inner);
    return std::ranges::any_of(stmt.indices, usesAxis);
  });
}

void mergeAxes(Workspace& work, std::vector<Dimension>& axes, std::size_t outer, Block& body) {
  const Dimension slow = axes[outer], fast = axes[outer + 1];
  const Expr flat = work.newIndex(slow.index.name() + "," + fast.index.name());
  const Expr row = flat / fast.extent;
  substitute(body, {{slow.index, row}, {fast.index, flat - row * fast.extent}});
  axes[outer] = {flat, slow.extent * fast.extent};
  axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(outer) + 1);
}

void mergeAllAxes(Workspace& work, std::vector<Dimension>& axes, Block& body) {
  while (axes.size() > 1) mergeAxes(work, axes, 0, body);
}

void mergeFreeAxes(Workspace& work, std::vector<Dimension>& axes, Block& body) {
  // Decided on the axes as written: a merged pair hides them behind a division.
  std::vector<bool> isFree;
  for (std::size_t k = 0; k + 1 < axes.size(); ++k) {
    isFree.push_back(isFreeToMerge(work, body, axes[k], axes[k + 1]));
  }
  for (std::size_t k = isFree.size(); k-- > 0;) {
    if (isFree[k]) mergeAxes(work, axes, k, body);
  }
}

void absorbAxis(Workspace& work, Nest& nest, std::size_t position) {
  const Dimension axis = nest.axes[position];
  nest.axes.erase(nest.axes.begin() + static_cast<std::ptrdiff_t>(position));
  nest.body = jam(work, nest.body, axis.index, static_cast<int>(*axis.extent.integer()));
  tidy(work, nest.body);
}

bool promoteLoop(Workspace& work, Nest& nest) {
  if (nest.body.empty() || nest.axes.size() >= kMaxRank) return false;
  const Stmt& loop = nest.body.back();
  if (loop.kind != StmtKind::For || loop.acrossItems || !hasFixedBounds(loop)) return false;
  if (needsFetch(work.request, tripsOf(work, loop))) return false;
  Block before = slice(nest.body, 0, nest.body.size() - 1);
  const bool isCheap = !contains(before, StmtKind::For) && !contains(before, StmtKind::Loop);
  if (!isCheap || isObservable(before) || !isRepeatable(before, loop)) return false;
  const LoopFacts facts = examineLoop(work, loop);
  if (!facts.isParallel() || !facts.accumulators.empty()) return false;

  const Expr begin = loop.operands[0], counter = loop.results[0];
  const Dimension axis{work.newIndex(counter.name()), tripsOf(work, loop)};
  work.remark(loop.site, "the rounds of this loop are independent, so it runs as an axis");
  append(before, loop.body);
  substitute(before, {{counter, begin + axis.index}});
  nest.body = std::move(before);
  nest.axes.push_back(axis);
  tidy(work, nest.body);
  return true;
}

const Stmt* soleInnerLoop(Workspace& work, const Stmt& outer) {
  if (outer.body.empty() || outer.body.back().kind != StmtKind::For) return nullptr;
  const Stmt& inner = outer.body.back();
  const Block before = slice(outer.body, 0, outer.body.size() - 1);
  const auto isPlain = [](const Stmt& stmt) {
    return stmt.kind == StmtKind::Load || stmt.kind == StmtKind::Assert ||
           (stmt.kind == StmtKind::Let && !stmt.results[0].isMutable());
  };
  if (!std::ranges::all_of(before, isPlain) || !isRepeatable(before, inner)) return nullptr;
  return examineLoop(work, inner).isParallel() ? &inner : nullptr;
}

bool canCut(Workspace& work, const Nest& nest, std::size_t statement) {
  const Stmt& loop = nest.body[statement];
  return !nest.isChunked && nest.axes.size() < kMaxRank && loop.kind == StmtKind::For &&
         hasFixedBounds(loop) && examineLoop(work, loop).isParallel() &&
         isRepeatable(std::span(nest.body).first(statement), loop);
}

Element elementForEachItem(Workspace& work, const std::vector<Dimension>& axes, std::string name,
                           Type type) {
  std::vector<Expr> shape, indices;
  for (const Dimension& axis : axes) {
    shape.push_back(axis.extent);
    indices.push_back(axis.index);
  }
  return {work.addArray(std::move(name), type, Space::Temporary, std::move(shape)), indices};
}

AroundChunks cutLoop(Workspace& work, Nest& nest, const Cut& cut) {
  AroundChunks around;
  const Block before = repeatableStart(work, nest, cut.statement, around.before);
  const Block after = slice(nest.body, cut.statement + 1, nest.body.size());
  Block loop{nest.body[cut.statement]};
  const std::vector<Accumulator> accumulators = examineLoop(work, loop[0]).accumulators;
  Nest rest{nest.axes, before, "combining the chunks", nest.when};

  Dimension chunk{work.newIndex("chunk"), {}};
  forEachStmt(loop, [&](Stmt& stmt) {
    if (stmt.kind != StmtKind::For || stmt.results[0] != cut.counter) return;
    chunk.extent = restrictToChunk(work, stmt, cut, chunk.index);
    work.remark(stmt.site,
                fmt::format("there are few items, so the loop over {} is cut into chunks",
                            cut.counter.name()));
  });
  nest.axes.insert(nest.axes.begin(), chunk);
  nest.isChunked = true;
  nest.body = before;

  Block gather;
  for (const auto& [variable, combine] : accumulators) {
    const Element partial = elementForEachItem(work, nest.axes, "partial", variable.type());
    nest.body.push_back(makeAssign(variable, identityOf(work.context, combine, variable.type())));
    loop.push_back(makeStore(partial, variable));
    const Expr value = load(work, gather, partial);
    gather.push_back(makeUpdate(variable, combine, value));
  }
  append(nest.body, std::move(loop));
  tidy(work, nest.body);

  rest.body.push_back(loopOverItems(chunk, std::move(gather)));
  append(rest.body, after);
  rest.body = freshCopy(work.context, rest.body);
  tidy(work, rest.body);
  if (isObservable(rest.body)) around.after = std::move(rest);
  return around;
}

}  // namespace ndk::schedule
