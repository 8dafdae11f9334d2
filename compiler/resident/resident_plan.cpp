#include "compiler/resident/resident_plan.h"

#include "compiler/plan/gpu/hardware.h"
#include "compiler/plan/gpu/occupancy.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/resident/merged_function.h"
#include "compiler/variant/host_variables.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A launch with more iterations than this for each processor takes several times as long as
/// launching it does, and is better off with a grid and registers of its own.
constexpr int kMostWorkPerProcessor = 60 * 1024;
/// One block does this many iterations in about the time of a barrier across the grid.
constexpr int kMostWorkForOneBlock = 4096;
/// Leaves each thread 128 registers, which nearly any stage makes do with.
constexpr int kResidentThreads = 512;
/// A block has 16 barriers, and the first is for all its threads.
constexpr int kMostGroupsWithBarriers = 15;
/// The driver's compiler takes more than proportional time over a long function.
constexpr int kMostStatements = 6000;
/// Every driver takes 512 words, and the control needs a few.
constexpr std::size_t kMostWords = 400;
/// A thread takes some tens of milliseconds over this many iterations that wait for memory.
constexpr int kIterationsPerSlice = 1 << 17;
/// What a barrier costs, in those.
constexpr int kIterationsPerBarrier = 4;

/// True if one thread runs long straight code, all of whose loads it would start at once.
bool needsManyRegisters(const Function& function) {
  constexpr int kMostLoads = 40;
  int loads = 0;
  forEachStmt(function.body,
              [&](const Stmt& stmt) { loads += stmt.kind == StmtKind::Load ? 1 : 0; });
  return function.threads == 1 && loads > kMostLoads;
}

class Planner {
 public:
  Planner(Workspace& work, const Launches& launches, StepRun steps)
      : work_(work), launches_(launches), sizes_(work), steps_(steps) {
    forEachStep(steps, [&](const rt::Step& step) {
      if (step.kind == rt::StepKind::Launch) stages_.push_back(&step);
    });
  }

  ResidentPlan run() {
    if (!isMergeable()) return {Remark{Remark::ExceedsBlock}};
    Expr mostWork = work_.integer(1), mostThreads = mostWork, depth = mostWork;
    for (const rt::Step* stage : stages_) {
      const Expr threads = max(blocksOf(*stage) * stage->threads, 1);
      const Expr iterations = typical(sizes_(stage->work));
      mostWork = max(mostWork, iterations);
      mostThreads = max(mostThreads, threads);
      depth = depth + kIterationsPerBarrier +
              iterations / min(threads, workToReach(work_, Occupancy::HidesLatency));
      plan_.threads = std::max(plan_.threads, stage->threads);
    }
    if (!pays(mostWork)) return {Remark{Remark::LongLaunches}};
    // Larger blocks make a barrier cheaper, which counts only while the stages are short.
    const int widest =
        std::ranges::any_of(
            stages_, [&](const rt::Step* stage) { return needsManyRegisters(functionOf(stage)); })
            ? kResidentThreads / 2
            : kResidentThreads;
    if (work_.assume.prefer(lt(plan_.threads, mostThreads) & isShort(mostWork)))
      plan_.threads = std::max(plan_.threads, work_.tuned("resident_threads", widest));
    // Long stages need many threads more than they need registers.
    if (work_.assume.prefer(lt(workToReach(work_, Occupancy::HidesLatency), mostThreads) &
                            ~isShort(mostWork)))
      plan_.residentBlocks =
          work_.tuned("resident_share", std::max(kThreadsToHideLatency / plan_.threads, 1));
    plan_.replication = planReplication(work_, launches_, steps_);
    if (!chooseGroups()) return {Remark{Remark::ExceedsBlock}};
    chooseBlocks(mostWork, mostThreads);
    const int slice = work_.tuned("slice", 0);
    plan_.firstSlice = slice > 0 ? work_.integer(slice) : kIterationsPerSlice / depth;
    return plan_;
  }

 private:
  const Function& functionOf(const rt::Step* stage) const {
    return launches_.functions[stage->function];
  }

  /// A scalar that lies on the device is never fetched just to size a grid.
  Expr typical(Expr size) {
    constexpr int kTypicalScalar = 1024;
    const VariableRanges* ranges = work_.request.hostVariables;
    return Rewriter([&](Expr node) {
      if (node.op() != Op::Scalar) return node;
      const Expr onDevice = work_.context.size(rt::SizeOp::OnDevice, node.tag());
      return select(eq(onDevice, 0), node, work_.context.integer(kTypicalScalar, node.type()));
    })(atTypicalLaunch(ranges != nullptr ? *ranges : VariableRanges(), size));
  }

  Expr blocksOf(rt::Step stage) {
    stage.when = rt::kNoSize;
    return typical(sizes_.blocksOf(stage));
  }

  bool isMergeable() const {
    int statements = 0;
    std::size_t words = 0;
    for (const rt::Step* stage : stages_) {
      const Function& function = functionOf(stage);
      if (function.residentBlocks != 0 || contains(function.body, StmtKind::Print) ||
          (function.threads % kWarp != 0 && contains(function.body, StmtKind::Barrier)))
        return false;
      statements += statementCount(function.body);
      words += stage->words.size();
    }
    return statements <= kMostStatements && words <= kMostWords;
  }

  /// A loop that would wait for the host in each iteration gains at any size, and can then be
  /// captured in a graph.
  bool pays(Expr mostWork) {
    const int forced = work_.tuned("keep_on_device", -1);
    if (forced >= 0) return forced != 0;
    return hasStep(steps_, rt::StepKind::Fetch) || work_.assume.prefer(isShort(mostWork));
  }

  Expr isShort(Expr mostWork) { return le(mostWork, work_.processors() * kMostWorkPerProcessor); }

  /// Gives false if the stages need too much shared memory, even with one group each.
  bool chooseGroups() {
    for (const rt::Step* stage : stages_) {
      int& groups = plan_.groups[stage->function] = plan_.threads / stage->threads;
      if (hasOneBlock(work_.variant.sizes, *stage)) groups = 1;
      if (contains(functionOf(stage).body, StmtKind::Barrier))
        groups = std::min(groups, kMostGroupsWithBarriers);
    }
    const auto bytesOf = [&](const rt::Step* stage) {
      return plan_.groups[stage->function] * sharedBytesOf(functionOf(stage));
    };
    for (;;) {
      int total = plan_.replication.sharedBytes();
      for (const rt::Step* stage : stages_) total += bytesOf(stage);
      if (total <= work_.request.target.sharedBytesPerBlock) return true;
      const rt::Step* largest = std::ranges::max(stages_, {}, [&](const rt::Step* stage) {
        return plan_.groups[stage->function] > 1 ? bytesOf(stage) : 0;
      });
      if (plan_.groups[largest->function] == 1 || bytesOf(largest) == 0) return false;
      plan_.groups[largest->function] /= 2;
    }
  }

  /// A barrier takes longer with each block, so a multiprocessor gets a second only when all are
  /// full.
  void chooseBlocks(Expr mostWork, Expr mostThreads) {
    Expr widest = work_.integer(1);
    for (const rt::Step* stage : stages_) widest = max(widest, blocksOf(*stage));
    const Expr spread = max(min(widest, work_.processors()), ceilDiv(mostThreads, plan_.threads));
    const Expr isTiny = le(mostWork, work_.tuned("one_block_work", kMostWorkForOneBlock)) &
                        le(mostThreads, 2 * plan_.threads);
    const Expr most = max(workToReach(work_, Occupancy::Full) / plan_.threads, 1);
    const int forced = work_.tuned("resident_blocks", 0);
    plan_.blocks =
        forced > 0 ? work_.integer(forced) : select(isTiny, work_.integer(1), min(spread, most));
  }

  Workspace& work_;
  const Launches& launches_;
  SizeReader sizes_;
  StepRun steps_;
  std::vector<const rt::Step*> stages_;
  ResidentPlan plan_;
};

}  // namespace

ResidentPlan planResident(Workspace& work, const Launches& launches, StepRun steps) {
  return Planner(work, launches, steps).run();
}

}  // namespace ndk::middle
