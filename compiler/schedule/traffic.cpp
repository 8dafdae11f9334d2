#include "compiler/schedule/traffic.h"

#include <algorithm>

#include "compiler/schedule/loops.h"

namespace ndk::schedule {
namespace {

using namespace ir;

constexpr double kUnknownExtent = 1024;
constexpr double kHeavyShare = 1.0 / 16;
constexpr int kMaxDenseSlope = 4;

/// Looks through a boundary mode, and through a check that sends a bad index to element 0.
Expr asIfInRange(Expr node) {
  if (node.op() == Op::Remap) return node[0];
  return node.op() == Op::Select && node[2].is(0) && mentions(node[0], node[1]) ? node[1] : node;
}

double nominal(Expr extent) {
  const auto value = extent.integer();
  return value ? static_cast<double>(*value) : kUnknownExtent;
}

}  // namespace

bool Stream::isInside(const Stmt& loop) const { return std::ranges::count(loops, &loop) != 0; }

Traffic::Traffic(Workspace& work, const Nest& nest)
    : work_(work), nest_(nest), withoutRemaps_(asIfInRange) {
  for (const Dimension& axis : nest.axes) independent_.insert(axis.index);
  collect(nest.body, {});
  double most = 0;
  for (Stream& stream : streams_) most = std::max(most, stream.weight = weigh(stream));
  for (Stream& stream : streams_) stream.isHeavy = stream.weight >= most * kHeavyShare;
  std::ranges::copy_if(streams_, std::back_inserter(heavy_), &Stream::isHeavy);
}

void Traffic::collect(const Block& block, Stream around) {
  for (const Stmt& stmt : block) {
    Stream stream = around;
    if (stmt.isAccess()) {
      const Array& array = work_[stmt.array];
      if (array.space != Space::Parameter && array.space != Space::Temporary) continue;
      stream.access = &stmt;
      stream.offset =
          work_.algebra.canonical(withoutRemaps_(work_.offsetOf(stmt.array, stmt.indices)));
      stream.bytes = sizeOf(array.type);
      streams_.push_back(std::move(stream));
    } else if (!stmt.body.empty() || !stmt.otherwise.empty()) {
      if (stmt.kind == StmtKind::For) stream.loops.push_back(&stmt);
      stream.isConditional |= stmt.kind != StmtKind::For;
      if (stmt.kind == StmtKind::For) classify(stmt, stream);
      const std::size_t first = streams_.size();
      collect(stmt.body, stream);
      collect(stmt.otherwise, stream);
      if (stmt.kind == StmtKind::For) spans_[&stmt] = {first, streams_.size()};
    }
  }
}

void Traffic::classify(const Stmt& loop, const Stream& inside) {
  const auto isFixed = [](const Stmt* around) {
    return std::ranges::all_of(around->operands, &Expr::isLaunchInvariant);
  };
  if (!inside.isConditional && std::ranges::all_of(inside.loops, isFixed)) {
    independent_.insert(loop.results[0]);
  } else {
    hasDependentLoop_ = true;
  }
}

double Traffic::weigh(const Stream& stream) {
  double visited = 1, held = 1;
  for (const Dimension& axis : std::span(nest_.axes).subspan(nest_.isChunked ? 1 : 0)) {
    if (moves(stream, axis.index)) visited *= nominal(axis.extent);
  }
  for (const Stmt* loop : stream.loops) {
    const Expr trips = work_.algebra.canonical(loop->operands[1] - loop->operands[0]);
    if (moves(stream, loop->results[0])) visited *= nominal(trips);
  }
  for (const Expr extent : work_[stream.access->array].shape) held *= nominal(extent);
  return std::min(visited, held) * stream.bytes;
}

std::vector<Stream> Traffic::streamsIn(const Stmt& loop) const {
  const auto span = spans_.find(&loop);
  if (span == spans_.end()) return {};
  const auto [first, end] = span->second;
  const auto inside = std::span(streams_).subspan(first, end - first);
  return {inside.begin(), inside.end()};
}

std::vector<Stream> Traffic::heavyIn(const Stmt& loop) const {
  std::vector<Stream> inside = streamsIn(loop);
  std::erase_if(inside, [](const Stream& stream) { return !stream.isHeavy; });
  return inside;
}

const ExprSet& Traffic::dependentsOf(Expr variable) {
  const auto [entry, isNew] = dependents_.try_emplace(variable);
  if (isNew) {
    entry->second = dependents(nest_.body, {variable});
    entry->second.erase(variable);
  }
  return entry->second;
}

Expr Traffic::slope(const Stream& stream, Expr variable) {
  // Finding dependents takes a walk over the whole nest for each loop, and most offsets need none.
  const bool mayDepend = anyNode(stream.offset, [&](Expr node) {
    return node.op() == Op::Variable && node != variable && !independent_.contains(node);
  });
  if (mayDepend && mentionsAny(stream.offset, dependentsOf(variable))) return {};
  return work_.algebra.slope(stream.offset, variable);
}

bool Traffic::moves(const Stream& stream, Expr variable) {
  const Expr step = slope(stream, variable);
  return !step || !step.is(0);
}

std::optional<int> Traffic::denseSlope(const Stream& stream, Expr variable) {
  const Expr step = slope(stream, variable);
  const auto value = step ? step.integer() : std::nullopt;
  if (!value || *value == 0 || *value < -1 || *value > kMaxDenseSlope) return std::nullopt;
  return static_cast<int>(*value);
}

bool Traffic::controlsLoop(Expr variable) {
  if (!hasDependentLoop_) return false;
  const ExprSet& varying = dependentsOf(variable);
  return anyStmt(nest_.body, [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::For && varying.contains(stmt.results[0]);
  });
}

int Traffic::overlappingLoads(Expr variable) {
  std::map<ArrayId, ExprSet> offsets;
  for (const Stream& stream : streams_) {
    if (!stream.isWrite()) offsets[stream.access->array].insert(stream.offset);
  }
  ExprSet counted;
  for (const Stream& stream : streams_) {
    const Expr step = slope(stream, variable);
    if (stream.isWrite() || !step || step.is(0)) continue;
    const Expr next = work_.algebra.canonical(stream.offset + step);
    if (offsets[stream.access->array].contains(next)) counted.insert(stream.offset);
  }
  return static_cast<int>(counted.size());
}

}  // namespace ndk::schedule
