#include "compiler/transform/split_scans.h"

#include <utility>

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/scans/scans.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/ir/user_operators.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/fission.h"
#include "compiler/transform/split_reductions.h"
#include "compiler/transform/summaries.h"

namespace ndk::middle {
namespace {

using namespace ir;

class ScanSplitter {
 public:
  ScanSplitter(Workspace& work, const Stage& stage, const Split& split)
      : work_(work),
        stage_(stage),
        loop_(stage.body[split.statement]),
        chunkLoop_(loop_),
        rest_(slice(stage.body, split.statement + 1, stage.body.size())),
        chunk_{work.newIndex("chunk"), {}} {
    auto [start, once] = repeatableStart(work, stage, split.statement);
    start_ = std::move(start);
    if (once) stages_.push_back(std::move(*once));
    chunk_.extent = restrictToChunk(work, chunkLoop_, split, chunk_.index);
    work.remark({Remark::SplitScan, loop_.site, loop_.results[0].name()});
  }

  std::vector<Stage> run(const Levels& levels) {
    const bool runsAgain = needsFinalRun(loop_);
    Block ending;
    for (const std::vector<Recurrence>& level : levels) {
      const std::vector<Summary> summaries = summariesOf(work_, level);
      const bool isLast = &level == &levels.back();
      ending = chain(summaries, summarise(summaries, isLast && !runsAgain), !isLast || runsAgain);
      if (!isLast || runsAgain) add(Role::ChainChunks, ending, false);
    }
    if (runsAgain) ending = runChunks();
    append(ending, rest_);
    add(runsAgain ? Role::CombineChunks : Role::ChainChunks, ending, false);
    return std::move(stages_);
  }

 private:
  /// Where each variable is kept.
  using Homes = std::vector<std::pair<Expr, Element>>;

  Element newElement(const std::string& name, Type type, bool isForEachChunk) {
    std::vector<Dimension> axes = stage_.axes;
    if (isForEachChunk) axes.push_back(chunk_);
    return elementForEachItem(work_, axes, name, type);
  }

  void add(Role role, const Block& code, bool isForEachChunk) {
    Block body = start_;
    append(body, code);
    Stage stage = stageLike(work_, stage_, role, body);
    if (isForEachChunk) stage.axes.insert(stage.axes.begin(), chunk_);
    stage.isChunked = isForEachChunk;
    if (isObservable(stage.body)) stages_.push_back(std::move(stage));
  }

  Block restore(const Homes& homes) {
    Block out;
    for (const auto& [variable, home] : homes)
      out.push_back(makeAssign(variable, load(work_, out, home)));
    return out;
  }

  /// The factor of a linear recurrence is one too, and would get a factor of its own. So joining is
  /// made an operator, which the loop over a chunk applies to the summary of each iteration.
  int operatorFor(const Summary& summary) {
    UserOperator join{.name = "join", .identity = summary.identity()};
    std::array<Values, 2> sides;
    for (Values& side : sides) {
      for (const Expr part : join.identity)
        side.push_back(join.parameters.emplace_back(work_.context.variable("part", part.type())));
    }
    join.results = summary.join(sides[0], sides[1], join.body);

    work_.operators.push_back(std::move(join));
    return static_cast<int>(work_.operators.size()) - 1;
  }

  /// Gives the elements that hold each summary's parts.
  std::vector<std::vector<Element>> summarise(const std::vector<Summary>& summaries,
                                              bool makesChecks) {
    Block body = restore(starts_), after, begin, end;
    Stmt loop = chunkLoop_;
    if (!makesChecks) loop.body = withoutEffects(std::move(loop.body));
    std::vector<std::vector<Element>> homes;
    for (const Summary& summary : summaries) {
      const bool isLinear = summary.recurrence().kind == Recurrence::Kind::Linear;
      Values totals = summary.record(loop.body, isLinear ? begin : body);
      if (isLinear) {
        const Values parts =
            std::exchange(totals, declareCopies(summary.identity(), totals[0].name(), body));
        assignAll(totals, applyOperator(operatorFor(summary), totals, parts, end), end);
      }
      homes.emplace_back();
      for (const Expr total : totals)
        after.push_back(
            makeStore(homes.back().emplace_back(newElement("summary", total.type(), true)), total));
    }
    loop.body.insert(loop.body.begin(), begin.begin(), begin.end());
    append(loop.body, std::move(end));
    body.push_back(std::move(loop));
    append(body, std::move(after));
    add(Role::SummariseChunks, body, true);
    return homes;
  }

  /// The code that takes the variables of a level through all the chunks. Unless it `storesStarts`,
  /// it leaves every carried variable as the loop would.
  Block chain(const std::vector<Summary>& summaries, const std::vector<std::vector<Element>>& homes,
              bool storesStarts) {
    Block out, each, results;
    const Values carried = assignedBy(loop_), initial = declareCopies(carried, "initial", out);
    const Expr holds = declareCopies({isFaithful(out)}, "faithful", out)[0];
    bool isGuarded = faithful_.has_value();
    for (std::size_t k = 0; k < summaries.size(); ++k) {
      const Values& variables = summaries[k].recurrence().variables;
      Values parts;
      for (const Element& home : homes[k]) parts.push_back(load(work_, each, home));
      for (const Expr variable : storesStarts ? variables : Values()) {
        each.push_back(makeStore(
            starts_.emplace_back(variable, newElement("start", variable.type(), true)).second,
            variable));
        results.push_back(makeStore(
            ends_.emplace_back(variable, newElement("end", variable.type(), false)).second,
            variable));
      }
      isGuarded |= summaries[k].recurrence().needsGuard();
      if (summaries[k].recurrence().needsGuard())
        each.push_back(makeUpdate(holds, Combine::And, summaries[k].isFaithful(variables, parts)));
      const Values next = summaries[k].apply(variables, parts, each);
      for (std::size_t v = 0; v < variables.size(); ++v)
        each.push_back(makeAssign(variables[v], next[v]));
    }
    out.push_back(
        makeFor(chunk_.index, work_.integer(0), chunk_.extent, work_.integer(1), std::move(each)));
    out.back().isScan = out.back().reorder = true;
    append(out, storesStarts ? std::move(results) : restore(ends_));
    if (!isGuarded) return out;
    if (storesStarts) {
      out.push_back(makeStore(*(faithful_ = newElement("faithful", Type::Bool, false)), holds));
      return out;
    }
    Block inOrder;
    assignAll(carried, initial, inOrder);
    append(inOrder, freshCopy(work_.context, {loop_}));
    inOrder.back().isScan = false;
    inOrder.back().usualTrips = work_.integer(1);  // It seldom runs.
    out.push_back(makeIf(~holds, std::move(inOrder)));
    return out;
  }

  Expr isFaithful(Block& out) {
    return faithful_ ? load(work_, out, *faithful_) : work_.context.boolean(true);
  }

  /// Gives the code that fetches what the last iteration left.
  Block runChunks() {
    Block body = restore(starts_), stores;
    Stmt loop = chunkLoop_;
    const Expr holds = isFaithful(body), isFirst = eq(chunk_.index, 0);
    const Expr alone = select(isFirst, tripsOf(work_, loop_), work_.integer(0));
    const Expr length = work_.algebra.canonical(select(holds, tripsOf(work_, loop), alone));
    if (faithful_) {
      loop.operands[1] = loop.operands[0] + define(body, "length", length);
      loop.usualTrips = typicalTrips(work_, {chunk_}, chunkLoop_);
    }
    body.push_back(std::move(loop));
    const ExprSet needed = neededBy(rest_);
    for (const auto& [variable, home] : ends_) {
      if (needed.contains(variable)) stores.push_back(makeStore(home, variable));
    }
    body.push_back(
        makeIf(select(holds, eq(chunk_.index, chunk_.extent - 1), isFirst), std::move(stores)));
    add(stage_.role, body, true);
    return restore(ends_);
  }

  ExprSet neededBy(const Block& code) const {
    ExprSet needed;
    for (const Expr variable : assignedBy(loop_)) {
      if (anyStmt(code, [&](const Stmt& stmt) { return usesAny(stmt, {variable}); }))
        needed.insert(variable);
    }
    return needed;
  }

  Workspace& work_;
  const Stage& stage_;
  const Stmt& loop_;
  Stmt chunkLoop_;
  Block start_;
  Block rest_;
  Dimension chunk_;
  Homes starts_;  ///< For the levels so far: the values with which each chunk starts.
  Homes ends_;    ///< And those after the last.
  std::optional<Element> faithful_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> splitScans(Workspace& work, Stage stage, const ScanPlanner& planner) {
  for (std::size_t at = 0; at < stage.body.size(); ++at) {
    const std::optional<Split> split =
        stage.body[at].isScan ? chooseScanChunks(work, stage, at, planner) : std::nullopt;
    const std::optional<Levels> levels = split ? recurrencesOf(stage.body[at]) : std::nullopt;
    if (!levels) continue;
    std::vector<Stage> stages = ScanSplitter(work, stage, *split).run(*levels);
    if (stages.empty() || stages.back().isChunked) return stages;
    Stage last = std::move(stages.back());
    stages.pop_back();
    append(stages, splitScans(work, std::move(last), planner));
    return stages;
  }
  return {std::move(stage)};
}

}  // namespace ndk::middle
