#include "compiler/partition/make_parts.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/partition/block_solves.h"
#include "compiler/partition/skew_loops.h"
#include "compiler/plan/parts.h"

namespace ndk::middle {
namespace {

using namespace ir;

const safety::AxisFacts* axisOf(const Workspace& work, const Stmt& stmt) {
  if (stmt.kind != StmtKind::For || stmt.site == SiteId::None) return nullptr;
  const std::optional<safety::AxisFacts>& axis = work.facts[stmt.site].axis;
  return axis ? &*axis : nullptr;
}

class Partitioner {
 public:
  Partitioner(Workspace& work, const Kernel& kernel) : work_(work), kernel_(kernel) {}

  Block split(Block block) {
    Block out, scalar;
    const auto add = [&](Stmt stmt) {
      if (!scalar.empty()) out.push_back(makeScalarPart(std::exchange(scalar, {})));
      out.push_back(std::move(stmt));
    };
    for (Stmt& stmt : block) {
      if (startsStage(stmt)) {
        add(makeNestPart(std::move(stmt)));
      } else if (isForHost(stmt)) {
        add(splitInside(std::move(stmt)));
      } else if (jumpsOut(stmt)) {
        for (Stmt& jump : deferJumps(std::move(stmt), scalar)) add(std::move(jump));
      } else if (stmt.kind == StmtKind::For && isWorthOwnPart(work_, around_, stmt)) {
        add(makeScalarPart({std::move(stmt)}));
      } else {
        scalar.push_back(std::move(stmt));
      }
    }
    if (!scalar.empty()) out.push_back(makeScalarPart(std::move(scalar)));
    return out;
  }

  void findHostCode(const Block& block, HostCode& host) {
    for (const Stmt& stmt : block) {
      if (stmt.kind == StmtKind::Allocate) host.locals.insert(stmt.array);
      if (startsStage(stmt) || !isForHost(stmt)) continue;
      if (stmt.isLoop()) host.loops.insert(&stmt);
      const Inside inside(*this, stmt);
      findHostCode(stmt.body, host);
      findHostCode(stmt.otherwise, host);
    }
  }

  bool holdsStage(const Stmt& stmt) {
    if (startsStage(stmt)) return true;
    if (stmt.body.empty() && stmt.otherwise.empty()) return false;
    const Inside inside(*this, stmt);
    const auto holds = [&](const Stmt& inner) { return holdsStage(inner); };
    return depth_ <= kDeepestHostNesting &&
           (std::ranges::any_of(stmt.body, holds) || std::ranges::any_of(stmt.otherwise, holds));
  }

  /// A stage keeps the serial axes of its nest only if every launch has the same items.
  bool startsStage(const Stmt& stmt) {
    const safety::AxisFacts* first = axisOf(work_, stmt);
    if (first == nullptr || first->role == safety::AxisRole::Ragged) return false;
    if (!first->isSerial()) return isWorthSpreading(work_, kernel_, around_, stmt);
    const std::vector<const Stmt*> axes = launchAxesOf(work_, kernel_, stmt);
    const auto isFixed = [](const Stmt* axis) {
      return std::ranges::all_of(axis->operands, isSizeExpr);
    };
    return !axisOf(work_, *axes.back())->isSerial() && std::ranges::all_of(axes, isFixed);
  }

 private:
  /// Counts `stmt` among those around, while this lives.
  struct Inside {
    Inside(Partitioner& owner, const Stmt& stmt) : owner(owner), loops(owner.around_.size()) {
      ++owner.depth_;
      if (stmt.kind != StmtKind::For) return;
      const Expr end = max(stmt.operands[0], stmt.operands[1]);
      if (isSizeExpr(end)) owner.around_.push_back({stmt.results[0], end});
    }
    ~Inside() {
      --owner.depth_;
      owner.around_.resize(loops);
    }
    Partitioner& owner;
    std::size_t loops;
  };

  bool isForHost(const Stmt& stmt) {
    const bool onlyJumps = jumpsOut(stmt) && !stmt.isLoop() && depth_ < kDeepestHostNesting;
    return stmt.kind == StmtKind::Exit || onlyJumps || holdsStage(stmt);
  }

  Stmt splitInside(Stmt stmt) {
    if (stmt.isLoop() && stmt.site != SiteId::None) work_.remark({Remark::HostLoop, stmt.site});
    const Inside inside(*this, stmt);
    stmt.body = split(std::move(stmt.body));
    stmt.otherwise = split(std::move(stmt.otherwise));
    return stmt;
  }

  /// Adds `stmt` to `scalar` with its jumps only noted, and gives the host's code that makes them.
  Block deferJumps(Stmt stmt, Block& scalar) {
    const std::set<int> labels = exitsFrom(stmt);
    const Expr taken = work_.context.mutableVariable("jump", Type::Int64);
    const int end = work_.context.freshLabel();
    Block code{std::move(stmt)}, jumps;
    expandStmts(code, [&](Stmt inner, Block& out) {
      if (inner.kind == StmtKind::Exit && labels.contains(inner.label))
        out.push_back(makeAssign(taken, work_.integer(std::exchange(inner.label, end))));
      out.push_back(std::move(inner));
    });
    scalar.push_back(makeLet(taken, work_.integer(0)));
    scalar.push_back(makeScope(end, std::move(code)));
    for (const int label : labels) jumps.push_back(makeIf(eq(taken, label), {makeExit(label)}));
    return jumps;
  }

  Workspace& work_;
  const Kernel& kernel_;
  std::vector<Dimension> around_;
  std::size_t depth_ = 0;
};

std::vector<int> parallelAxes(const Workspace& work) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(work.facts.axes); ++axis) {
    if (!work.facts.axes[axis].isSerial()) axes.push_back(axis);
  }
  return axes;
}

bool itemsTakeTurns(Workspace& work) {
  const Kernel& kernel = work.request.kernel;
  Expr items = work.integer(1);
  for (const int k : parallelAxes(work))
    items = items * countOf(kernel.axes[k].begin, kernel.axes[k].end, kernel.axes[k].step);
  return !work.facts.contending.empty() && kernel.attributes.block.empty() &&
         takeTurns(work, kernel, {}, items, kernel.body);
}

Block withAxesAsLoops(const Workspace& work, const Kernel& kernel, Block body) {
  std::vector<int> order = work.facts.serialOrder;
  std::ranges::copy(parallelAxes(work), std::back_inserter(order));
  for (const int k : order | std::views::reverse) {
    const Axis& axis = kernel.axes[k];
    body = {makeFor(axis.index, axis.begin, axis.end, axis.step, std::move(body))};
  }
  return body;
}

}  // namespace

bool needsParts(Workspace& work) {
  const Kernel& kernel = work.request.kernel;
  if (work.facts.serialOrder.size() != kernel.axes.size()) return itemsTakeTurns(work);
  if (!work.facts.contending.empty()) return true;
  const Block body = withAxesAsLoops(work, kernel, kernel.body);
  if (hasWavefront(work, kernel, body) || hasSolve(work, kernel, body)) return true;
  if (!anyStmt(kernel.body, [&](const Stmt& stmt) { return axisOf(work, stmt) != nullptr; }))
    return false;
  Partitioner partitioner(work, kernel);
  const auto first =
      std::ranges::find_if(body, [&](const Stmt& stmt) { return partitioner.holdsStage(stmt); });
  if (first == body.end()) return false;
  const Block before(body.begin(), first);
  return first + 1 != body.end() || !partitioner.startsStage(*first) || hasLoop(before) ||
         hasEffects(before);
}

void makeAxesLoops(Workspace& work, Partition& partition) {
  Kernel& kernel = partition.kernel;
  if (!parallelAxes(work).empty()) work.remark({Remark::ItemsInTurn});
  for (safety::SiteFacts& site : work.facts.sites) site.contends = false;
  kernel.body = withAxesAsLoops(work, kernel, std::move(kernel.body));
  kernel.axes.clear();
}

HostCode hostCodeOf(Workspace& work, const Kernel& kernel) {
  HostCode host;
  Partitioner(work, kernel).findHostCode(kernel.body, host);
  return host;
}

void makeParts(Workspace& work, Partition& partition) {
  Kernel& kernel = partition.kernel;
  kernel.body = Partitioner(work, kernel).split(std::move(kernel.body));
}

}  // namespace ndk::middle
