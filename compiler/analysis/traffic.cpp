#include "compiler/analysis/traffic.h"

#include <algorithm>
#include <map>
#include <span>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/uniformity.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// What weights take a size to be unless it is a constant: far more than any that is made one.
constexpr double kUnknownExtent = 1024;
/// An access with less than this share of the greatest weight hardly shows in the time.
constexpr double kHeavyShare = 1.0 / 16;
/// The channels of a pixel, or the parts of a point.
constexpr int kMaxDenseStride = 4;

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

bool Access::isInside(const Stmt& loop) const { return std::ranges::count(loops, &loop) != 0; }

Traffic::Traffic(Workspace& work, const Stage& stage)
    : work_(work), stage_(stage), withoutRemaps_(asIfInRange) {
  for (const Dimension& axis : stage.axes) independent_.insert(axis.index);
  collect(stage.body, {});
  double most = 0;
  for (Access& access : accesses_) most = std::max(most, access.weight = weigh(access));
  for (Access& access : accesses_) access.isHeavy = access.weight >= most * kHeavyShare;
  std::ranges::copy_if(accesses_, std::back_inserter(heavy_), &Access::isHeavy);
}

void Traffic::collect(const Block& block, Access around) {
  for (const Stmt& stmt : block) {
    Access access = around;
    if (stmt.isAccess()) {
      const Array& array = work_[stmt.array];
      if (array.space != Space::Parameter && array.space != Space::Temporary) continue;
      access.stmt = &stmt;
      access.offset =
          work_.algebra.canonical(withoutRemaps_(work_.offsetOf(stmt.array, stmt.indices)));
      access.bytes = sizeOf(array.type);
      accesses_.push_back(std::move(access));
    } else if (!stmt.body.empty() || !stmt.otherwise.empty()) {
      if (stmt.kind == StmtKind::For) access.loops.push_back(&stmt);
      access.isConditional |= stmt.kind != StmtKind::For;
      if (stmt.kind == StmtKind::For) classify(stmt, access);
      const std::size_t first = accesses_.size();
      collect(stmt.body, access);
      collect(stmt.otherwise, access);
      if (stmt.kind == StmtKind::For) spans_[&stmt] = {first, accesses_.size()};
    }
  }
}

void Traffic::classify(const Stmt& loop, const Access& inside) {
  const auto isFixed = [](const Stmt* around) {
    return std::ranges::all_of(around->operands, &Expr::isLaunchInvariant);
  };
  if (!inside.isConditional && std::ranges::all_of(inside.loops, isFixed)) {
    independent_.insert(loop.results[0]);
  } else {
    hasDependentLoop_ = true;
  }
}

double Traffic::weigh(const Access& access) {
  double visited = 1, held = 1;
  for (const Dimension& axis : std::span(stage_.axes).subspan(stage_.isChunked ? 1 : 0)) {
    if (moves(access, axis.index)) visited *= nominal(axis.extent);
  }
  for (const Stmt* loop : access.loops) {
    const Expr trips = work_.algebra.canonical(loop->operands[1] - loop->operands[0]);
    if (moves(access, loop->results[0])) visited *= nominal(trips);
  }
  for (const Expr extent : work_[access.stmt->array].shape) held *= nominal(extent);
  return std::min(visited, held) * access.bytes;
}

std::vector<Access> Traffic::accessesIn(const Stmt& loop) const {
  const auto span = spans_.find(&loop);
  if (span == spans_.end()) return {};
  const auto [first, end] = span->second;
  const auto inside = std::span(accesses_).subspan(first, end - first);
  return {inside.begin(), inside.end()};
}

std::vector<Access> Traffic::heavyIn(const Stmt& loop) const {
  std::vector<Access> inside = accessesIn(loop);
  std::erase_if(inside, [](const Access& access) { return !access.isHeavy; });
  return inside;
}

const ExprSet& Traffic::dependentsOf(Expr variable) {
  const auto [entry, isNew] = dependents_.try_emplace(variable);
  if (isNew) {
    entry->second = dependents(stage_.body, {variable});
    entry->second.erase(variable);
  }
  return entry->second;
}

Expr Traffic::strideOf(const Access& access, Expr variable) {
  // Finding dependents takes a walk over the whole stage for each loop, and most offsets need none.
  const bool mayDepend = anyNode(access.offset, [&](Expr node) {
    return node.op() == Op::Variable && node != variable && !independent_.contains(node);
  });
  if (mayDepend && mentionsAny(access.offset, dependentsOf(variable))) return {};
  return work_.algebra.strideOf(access.offset, variable);
}

bool Traffic::moves(const Access& access, Expr variable) {
  const Expr step = strideOf(access, variable);
  return !step || !step.is(0);
}

std::optional<int> Traffic::denseStride(const Access& access, Expr variable) {
  const Expr step = strideOf(access, variable);
  const auto value = step ? step.integer() : std::nullopt;
  if (!value || *value == 0 || *value < -1 || *value > kMaxDenseStride) return std::nullopt;
  return static_cast<int>(*value);
}

bool Traffic::controlsLoop(Expr variable) {
  if (!hasDependentLoop_) return false;
  const ExprSet& varying = dependentsOf(variable);
  return anyStmt(stage_.body, [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::For && varying.contains(stmt.results[0]);
  });
}

int Traffic::overlappingLoads(Expr variable) {
  std::map<ArrayId, ExprSet> offsets;
  for (const Access& access : accesses_) {
    if (!access.isWrite()) offsets[access.stmt->array].insert(access.offset);
  }
  ExprSet counted;
  for (const Access& access : accesses_) {
    const Expr step = strideOf(access, variable);
    if (access.isWrite() || !step || step.is(0)) continue;
    const Expr next = work_.algebra.canonical(access.offset + step);
    if (offsets[access.stmt->array].contains(next)) counted.insert(access.offset);
  }
  return static_cast<int>(counted.size());
}

}  // namespace ndk::middle
