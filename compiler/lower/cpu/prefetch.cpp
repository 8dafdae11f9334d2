#include "compiler/lower/cpu/prefetch.h"

#include <algorithm>
#include <functional>
#include <set>

#include "compiler/analysis/cost.h"
#include "compiler/analysis/loops.h"
#include "compiler/plan/cpu/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isInnermostVectorLoop(const Stmt& stmt) { return stmt.isVectorLoop() && !hasLoop(stmt.body); }

/// Collects the prefetches for one loop, one for each run of memory.
class Prefetches {
 public:
  Prefetches(Workspace& work, Stmt& host) : work_(work), host_(host) {}

  /// For the accesses that `loop` makes in every iteration. `distance` gives how many elements
  /// further on to fetch.
  void add(const Stmt& loop, const std::function<Expr(const Stmt&)>& distance) {
    const ExprSet declared = declaredIn(loop.body);
    for (const Stmt& access : loop.body) {
      if (!access.isAccess() || access.isNonTemporal || !isLarge(access.array)) continue;
      const Expr offset = work_.offsetOf(access.array, access.indices);
      const Expr stride = work_.algebra.strideOf(offset, loop.results[0]);
      if (!stride || !stride.is(1) || std::ranges::any_of(access.indices, &Expr::isMutable) ||
          mentionsAny(access.indices, declared))
        continue;
      Block copy{{.kind = StmtKind::Prefetch, .indices = access.indices, .array = access.array}};
      substitute(copy, {{loop.results[0], host_.results[0]}});
      keep(std::move(copy[0]), distance(access));
    }
  }

  void finish() {
    if (made_.size() <= kMostPrefetches)
      host_.body.insert(host_.body.begin(), made_.begin(), made_.end());
  }

 private:
  bool isLarge(ArrayId array) {
    return (isInput(work_[array]) || work_[array].isOutput) &&
           work_.assume.prefer(le(kFewestPrefetchedElements, work_.elementCount(array)));
  }

  void keep(Stmt prefetch, Expr distance) {
    const Expr run = work_.algebra.split(work_.offsetOf(prefetch.array, prefetch.indices)).base;
    const std::vector<Expr>& strides = work_.layoutOf(prefetch.array).strides;
    const auto dim = std::ranges::find(strides, work_.integer(1));
    if (dim == strides.end() || !runs_.emplace(prefetch.array, run.id()).second) return;
    Expr& index = prefetch.indices[static_cast<std::size_t>(dim - strides.begin())];
    index = index + distance;
    made_.push_back(std::move(prefetch));
  }

  Workspace& work_;
  Stmt& host_;
  std::set<std::pair<ArrayId, std::uint32_t>> runs_;
  Block made_;
};

void prefetchFurtherOn(Workspace& work, Stmt& loop) {
  if (operationsIn(loop.body) < kFewestOperationsToPrefetch) return;
  Prefetches prefetches(work, loop);
  prefetches.add(loop, [&](const Stmt& access) {
    return work.integer(kPrefetchBytesAhead / sizeOf(work[access.array].type));
  });
  prefetches.finish();
}

/// The first pass waits for memory, and the others would leave it idle. So the longest of those
/// fetches the row that follows the first one's, and the row that is about to be stored.
void prefetchNextRow(Workspace& work, const std::vector<Stmt*>& passes) {
  const auto cost = [](const Stmt* loop) { return operationsIn(loop->body); };
  Stmt& host = **std::ranges::max_element(passes.begin() + 1, passes.end(), {}, cost);
  Prefetches prefetches(work, host);
  for (const Stmt* pass : passes) {
    prefetches.add(*pass, [&](const Stmt& access) {
      return access.isWrite() ? work.integer(0) : host.operands[1];
    });
  }
  prefetches.finish();
}

/// True if the accesses of `pass` could be named at the start of `block`.
bool needsNothingOf(const Block& block, const Stmt& pass) {
  ExprSet declared;
  for (const Stmt& stmt : block) {
    if (stmt.kind != StmtKind::For) declared.insert(stmt.results.begin(), stmt.results.end());
  }
  return !anyStmt(pass.body,
                  [&](const Stmt& access) { return mentionsAny(access.indices, declared); });
}

void prefetchIn(Workspace& work, Block& task) {
  std::vector<Stmt*> loops;
  for (Stmt& stmt : task) {
    if (isInnermostVectorLoop(stmt)) loops.push_back(&stmt);
    if (stmt.kind == StmtKind::For && !stmt.isVectorLoop()) prefetchIn(work, stmt.body);
  }
  const auto isPass = [&](const Stmt* loop) {
    return loop->operands == loops[0]->operands && loop->operands[1].isLaunchInvariant() &&
           needsNothingOf(task, *loop);
  };
  if (loops.size() > 1 && std::ranges::all_of(loops, isPass)) return prefetchNextRow(work, loops);
  for (Stmt* loop : loops) prefetchFurtherOn(work, *loop);
}

}  // namespace

void addPrefetches(Workspace& work, CpuLaunch& launch) {
  if (launch.schedule.prefetches) prefetchIn(work, launch.stage.body);
}

}  // namespace ndk::middle
