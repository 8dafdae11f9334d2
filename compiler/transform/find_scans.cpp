#include "compiler/transform/find_scans.h"

#include <ranges>

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/scans/scans.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/fission.h"
#include "compiler/transform/if_convert.h"
#include "compiler/transform/parallelise_loops.h"
#include "compiler/transform/simplify.h"
#include "compiler/variant/device_scalars.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The product of two counts must stay far from wrapping.
constexpr std::int64_t kMostIterations = std::int64_t{1} << 60;
/// A scan is much code, and one that is split adds stages that repeat code from all the scans
/// before it. So hundreds would take minutes to compile.
constexpr int kMostScans = 64;

/// The loop that does all the carrying for `outer`, and that can be joined with it; or null.
const Stmt* joinableLoopIn(const Stmt& outer) {
  if (outer.body.empty() || !hasFixedBounds(outer)) return nullptr;
  const Stmt& inner = outer.body.back();
  const std::vector<Expr> carried = assignedBy(outer);
  const auto isRepeatable = [&](const Stmt& stmt) {
    const bool isPlain =
        stmt.kind == StmtKind::Load || (stmt.kind == StmtKind::Let && !stmt.results[0].isMutable());
    return isPlain && !usesAny(stmt, {carried.begin(), carried.end()});
  };
  const bool joins = inner.kind == StmtKind::For && hasFixedBounds(inner) && inner.label == 0 &&
                     std::all_of(outer.body.begin(), outer.body.end() - 1, isRepeatable);
  return joins ? &inner : nullptr;
}

/// `loop`, joined with those inside it, as a scan; or nothing.
std::optional<Stmt> asScan(Workspace& work, const Stmt& loop) {
  if (loop.kind != StmtKind::For || examineLoop(work, loop).isParallel()) return std::nullopt;
  std::vector<Stmt> joined{loop};
  Stmt whole = loop;
  std::vector<Expr> inductions = loop.results;
  Expr trips = tripsOf(work, loop);
  for (const Stmt* inner = joinableLoopIn(loop); inner != nullptr; inner = joinableLoopIn(*inner)) {
    if (!work.assume.require(lt(exactProduct(trips, tripsOf(work, *inner)), kMostIterations)))
      break;
    trips = trips * tripsOf(work, *inner);
    joined.push_back(*inner);
    inductions.push_back(inner->results[0]);
    whole.reorder &= inner->reorder;
    whole.body.pop_back();
    append(whole.body, inner->body);
  }
  if (!examineScan(work, whole, inductions)) return std::nullopt;
  whole.isScan = true;
  whole.loopKind = LoopKind::Serial;
  if (joined.size() == 1) return whole;

  Expr rest = whole.results[0] = work.newIndex(loop.results[0].name());
  whole.operands = {work.integer(0), trips, work.integer(1)};
  ExprMap values;
  for (const Stmt& one : joined | std::views::reverse) {
    const Expr count = tripsOf(work, one);
    values[one.results[0]] =
        one.operands[0] + (&one == joined.data() ? rest : rest - rest / count * count);
    rest = rest / count;
  }
  substitute(whole.body, values);
  return whole;
}

/// A `&&` or a `?:` that loads hides a recurrence, until the branch for that is gone.
std::optional<Stmt> asScanOnceStraight(Workspace& work, const Stage& stage, const Stmt& loop) {
  if (std::optional<Stmt> scan = asScan(work, loop)) return scan;
  if (loop.kind != StmtKind::For || assignedBy(loop).empty() || !contains(loop.body, StmtKind::If))
    return std::nullopt;
  Stage trial{stage.axes, {loop, {.kind = StmtKind::Keep, .operands = assignedBy(loop)}}};
  ifConvert(work, trial);
  return trial.body[0].kind == StmtKind::For ? asScan(work, trial.body[0]) : std::nullopt;
}

bool hasTooManyScans(Workspace& work, const Stage& stage) {
  const auto couldBeScan = [&](const Stmt& stmt) {
    const std::optional<Stmt> scan = asScanOnceStraight(work, stage, stmt);
    return scan && recurrencesOf(*scan);
  };
  return std::ranges::count(stage.body, StmtKind::For, &Stmt::kind) > kMostScans &&
         std::ranges::count_if(stage.body, couldBeScan) > kMostScans;
}

void describe(Workspace& work, const Stmt& loop, const Levels& levels) {
  for (const Recurrence& recurrence : levels | std::views::join)
    work.remark({recurrence.needsGuard() ? Remark::GuardedScan : Remark::Scan, loop.site,
                 recurrence.variables[0].name()});
}

class ScanFinder {
 public:
  ScanFinder(Workspace& work, const ScanPlanner& planner, bool mayAddStages)
      : work_(work), planner_(planner), mayAddStages_(mayAddStages) {}

  std::vector<Stage> run(Stage stage) {
    for (std::size_t at = 0; at < stage.body.size(); ++at) {
      if (!mark(stage, stage.body[at], &at)) markInside(stage, stage.body[at]);
    }
    if (hasChanged_) simplify(work_, stage.body);
    stages_.push_back(std::move(stage));
    return std::move(stages_);
  }

 private:
  /// A GPU's threads can also share a scan that a loop repeats.
  void markInside(Stage& stage, Stmt& outer) {
    if (outer.kind != StmtKind::For || planner_.shares == nullptr ||
        examineLoop(work_, outer).isParallel())
      return;
    for (Stmt& stmt : outer.body) {
      if (!mark(stage, stmt, nullptr)) markInside(stage, stmt);
    }
  }

  /// `at` is the place of a top-level `loop`, which is updated if that moves.
  bool mark(Stage& stage, Stmt& loop, std::size_t* at) {
    std::optional<Stmt> scan = asScanOnceStraight(work_, stage, loop);
    if (!scan) return false;
    const std::optional<Levels> levels = recurrencesOf(*scan);
    if (!levels) return false;
    std::swap(loop, *scan);
    const std::optional<std::vector<Decision>> decisions = decisionsOf(loop, *levels);
    const bool canCut = at != nullptr && hasFixedBounds(loop) && canCutBefore(stage, *at) &&
                        !needsFetch(work_.request, tripsOf(work_, loop));
    const bool pays = decisions && (decisions->empty() || (canCut && mayAddStages_)) &&
                      ((canCut && chooseScanChunks(work_, stage, *at, planner_)) ||
                       (planner_.shares != nullptr && planner_.shares(work_, stage, loop)));
    if (!pays) {
      std::swap(loop, *scan);
      return false;
    }
    describe(work_, loop, *levels);
    if (!decisions->empty()) decideFirst(stage, *at, *decisions);
    return hasChanged_ = true;
  }

  /// Gives the body of `loop` with `change` applied to each statement that has a decision.
  static Block withDecisions(const Block& block, const std::vector<Decision>& decisions,
                             const std::function<void(std::size_t, Stmt&, Block&)>& change) {
    Block out;
    for (const Stmt& stmt : block) {
      Stmt copy = stmt;
      copy.body = withDecisions(stmt.body, decisions, change);
      copy.otherwise = withDecisions(stmt.otherwise, decisions, change);
      for (std::size_t k = 0; k < decisions.size(); ++k) {
        if (decisions[k].stmt == &stmt) change(k, copy, out);
      }
      out.push_back(std::move(copy));
    }
    return out;
  }

  void decideFirst(Stage& stage, std::size_t& at, const std::vector<Decision>& decisions) {
    Stmt making = stage.body[at], taking = making;
    std::vector<Dimension> axes = stage.axes;
    axes.push_back({making.results[0] - making.operands[0], tripsOf(work_, making)});
    std::vector<Element> kept;
    for (const Decision& decision : decisions)
      kept.push_back(elementForEachItem(work_, axes, "decision", decision.value.type()));
    making.isScan = false;
    making.body =
        withDecisions(stage.body[at].body, decisions, [&](std::size_t k, Stmt&, Block& out) {
          out.push_back(makeStore(kept[k], decisions[k].value));
        });
    expandStmts(making.body, [&](Stmt stmt, Block& out) {
      if (stmt.isWrite() && std::ranges::count(kept, stmt.array, &Element::array) != 0)
        return out.push_back(std::move(stmt));
      append(out,
             stmt.body.empty() && stmt.otherwise.empty() ? withoutEffects({stmt}) : Block{stmt});
    });
    taking.body =
        withDecisions(stage.body[at].body, decisions, [&](std::size_t k, Stmt& stmt, Block& out) {
          const Expr stored = load(work_, out, kept[k]);
          for (Expr& operand : stmt.operands)
            operand = substitute(operand, {{decisions[k].value, stored}});
        });

    auto [start, once] = repeatableStart(work_, stage, at);
    if (once) stages_.push_back(std::move(*once));
    Block body = start;
    body.push_back(std::move(making));
    Stage deciding = stageLike(work_, stage, Role::Decisions, body);
    paralleliseLoops(work_, deciding);
    append(stages_, ScanFinder(work_, planner_, false).run(std::move(deciding)));

    const Block rest = slice(stage.body, at + 1, stage.body.size());
    at = start.size();
    stage.body = std::move(start);
    stage.body.push_back(std::move(taking));
    append(stage.body, rest);
  }

  Workspace& work_;
  ScanPlanner planner_;
  bool mayAddStages_;
  bool hasChanged_ = false;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> findScans(Workspace& work, Stage stage, const ScanPlanner& planner) {
  if (!stage.blockShape.empty() || stage.role == Role::Tail) return {std::move(stage)};
  if (hasTooManyScans(work, stage)) {
    work.remark({.kind = Remark::TooManyScans, .count = kMostScans});
    return {std::move(stage)};
  }
  return ScanFinder(work, planner, true).run(std::move(stage));
}

}  // namespace ndk::middle
