#include "compiler/plan/runs.h"

#include "compiler/analysis/accumulations.h"
#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/traffic.h"
#include "compiler/plan/bins.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// On a GPU a run is written out, and its loads are all held at once. This bounds both.
constexpr int kMostStatementsOfRun = 160;
/// Longer runs would put the loads of a warp's threads too far apart.
constexpr int kLongestGpuRun = 16;
/// If the items store as well, a thread should make just one wide store.
constexpr int kRunWithStores = 4;
/// Beside a dense axis the atomics of a warp go together, so a long run saves less.
constexpr int kRunBesideAxis = 8;
/// A CPU's run is a loop, so it need only leave enough tasks.
constexpr int kCpuRun = 256;
constexpr int kFewestCpuRuns = 64;

/// True if data along `axis` sets an index of `update`, and no index names the axis itself.
bool followsDataAlong(const Stage& stage, const Stmt& update, Expr axis) {
  const auto namesAxis = [&](Expr index) { return mentions(index, axis); };
  return std::ranges::none_of(update.indices, namesAxis) &&
         mentionsAny(update.indices, affectedBy(stage.body, {axis}));
}

/// True if each item updates several elements of `array`, which has about one for each item.
/// Neighbours then seldom agree, and runs would only part the atomics of a warp.
bool spreadsThinly(Workspace& work, const Stage& stage, ArrayId array) {
  int updates = 0;
  forEachStmt(stage.body,
              [&](const Stmt& stmt) { updates += stmt.contends && stmt.array == array; });
  return updates > 1 &&
         work.assume.prefer(lt(work.itemCount(stage.axes), work.elementCount(array) * 2));
}

int lengthOnGpu(Workspace& work, const Stage& stage, const Runs& runs) {
  const auto isThin = [&](ArrayId array) { return spreadsThinly(work, stage, array); };
  if (std::ranges::all_of(runs.arrays, isThin)) return 1;
  const Expr axis = stage.axes[runs.axis].index;
  Traffic traffic(work, stage);
  const bool stores = std::ranges::any_of(traffic.heavy(), [&](const Access& access) {
    return access.stmt->kind == StmtKind::Store && traffic.denseStride(access, axis);
  });
  const int most = std::min(floorPowerOfTwo(kMostStatementsOfRun / statementCount(stage.body)),
                            stores                            ? kRunWithStores
                            : axis == stage.axes.back().index ? kLongestGpuRun
                                                              : kRunBesideAxis);
  const Expr resident = work.processors() * work.request.target.threadsPerProcessor;
  return work.assume.sizeClass(work.itemCount(stage.axes) / resident, most);
}

}  // namespace

std::optional<Runs> chooseRuns(Workspace& work, const Stage& stage) {
  if (!isTunable(work, stage) || stage.isChunked || !anyStmt(stage.body, &Stmt::contends) ||
      hasLoop(stage.body) || !isJammable(stage.body) ||
      statementCount(stage.body) > kMostStatementsOfRun / 2)
    return std::nullopt;
  std::set<ArrayId> excluded = orderedArrays(work, stage.body);
  for (const ArrayId bins : smallBins(work, stage)) excluded.insert(bins);
  for (std::size_t axis = stage.axes.size(); axis-- > 0;) {
    Runs runs{.axis = axis};
    forEachStmt(stage.body, [&](const Stmt& stmt) {
      if (stmt.contends && !excluded.contains(stmt.array) &&
          followsDataAlong(stage, stmt, stage.axes[axis].index))
        runs.arrays.insert(stmt.array);
    });
    if (runs.arrays.empty()) continue;
    const bool hasCpuWork =
        !work.isGpu() && axis + 1 == stage.axes.size() &&
        work.assume.prefer(le(kCpuRun * kFewestCpuRuns, stage.axes[axis].extent));
    runs.length = work.tuned("run", work.isGpu() ? lengthOnGpu(work, stage, runs)
                                    : hasCpuWork ? kCpuRun
                                                 : 1);
    return runs.length > 1 ? std::optional(runs) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace ndk::middle
