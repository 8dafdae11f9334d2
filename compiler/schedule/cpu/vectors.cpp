#include "compiler/schedule/cpu/vectors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/schedule/cpu/edges.h"
#include "compiler/schedule/cpu/keep_calls.h"
#include "compiler/schedule/cpu/stores.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/specialise.h"
#include "compiler/schedule/targets.h"

namespace ndk::schedule {
namespace {

using namespace ir;

constexpr int kCallOperations = 16;
/// A gather or a scatter pays only with this much other work to share its cost.
constexpr int kOperationsPerGather = 8;
constexpr double kNominalTrips = 32;
constexpr std::int64_t kFewestLanes = 4;

int costOf(Expr node) {
  if (node.operands().empty() || node.isLaunchInvariant()) return 0;
  if (node.op() == Op::Math && node.function() > MathFunction::Rint) return kCallOperations;
  return node.op() == Op::Div && isFloat(node.type()) ? kCallOperations / 2 : 1;
}

bool isScattered(Traffic& traffic, const Stream& stream, Expr counter) {
  return traffic.moves(stream, counter) && traffic.denseSlope(stream, counter) != 1;
}

/// What keeps the rounds of `counter`, which make `streams` in `body`, out of vectors, though they
/// are independent.
std::string obstacleIn(Workspace& work, Traffic& traffic, const std::vector<Stream>& streams,
                       Expr counter, const Block& body) {
  if (contains(body, StmtKind::Print)) return "it prints";
  if (contains(body, StmtKind::Atomic)) return "it makes atomic updates";
  int gathers = 0;
  ArrayId culprit = ArrayId::None;
  bool isInterleaved = true;
  for (const Stream& stream : streams) {
    if (!isScattered(traffic, stream, counter)) continue;
    ++gathers;
    culprit = stream.access->array;
    isInterleaved &= traffic.denseSlope(stream, counter).has_value();
  }
  const bool iterates = contains(body, StmtKind::Loop) || contains(body, StmtKind::For);
  const bool gathersInLoop = std::ranges::any_of(streams, [&](const Stream& stream) {
    return !stream.loops.empty() && stream.loops.back()->results[0] != counter &&
           isScattered(traffic, stream, counter);
  });
  if ((iterates && !gathersInLoop) || operationsIn(body) >= gathers * kOperationsPerGather)
    return {};
  if (!work.assume.isInformed()) {
    return fmt::format("this variant serves any strides of `{}`, and there is little arithmetic",
                       work[culprit].name);
  }
  return fmt::format("`{}` is not contiguous along it, and there is little arithmetic{}",
                     work[culprit].name,
                     isInterleaved ? ", so it is left to LLVM's vectoriser" : "");
}

std::string obstacleOf(Workspace& work, Traffic& traffic, const Stmt& loop) {
  const LoopFacts facts = examineLoop(work, loop);
  if (!facts.isParallel()) return facts.obstacle;
  return obstacleIn(work, traffic, traffic.streamsIn(loop), loop.results[0], loop.body);
}

/// True if vectors along `counter` would need more gathers than vectors along the innermost loops.
bool isBetterWithin(Workspace& work, Traffic& traffic, const std::vector<Stream>& streams,
                    Expr counter) {
  double across = 0, within = 0;
  const bool isRagged = traffic.controlsLoop(counter);
  std::unordered_map<const Stmt*, bool> usable;
  for (const Stream& stream : streams) {
    const double count = std::pow(kNominalTrips, static_cast<double>(stream.loops.size()));
    const Stmt* loop = stream.loops.empty() ? nullptr : stream.loops.back();
    const bool isNested = loop != nullptr && loop->results[0] != counter;
    if (isNested && !usable.contains(loop)) usable[loop] = obstacleOf(work, traffic, *loop).empty();
    if (isScattered(traffic, stream, counter) || (isNested && isRagged)) across += count;
    if (!isNested || !usable[loop] || isScattered(traffic, stream, loop->results[0]))
      within += count;
  }
  return within < across;
}

/// LLVM must not regroup a float product, which only the lanes of a vector loop may share.
void allowReordering(Stmt& loop, const LoopFacts& facts) {
  forEachStmt(loop.body, [&](Stmt& stmt) {
    const auto sum = std::ranges::find(facts.accumulators, stmt.target, &Accumulator::variable);
    if (sum == facts.accumulators.end()) return;
    if (sum->combine == Combine::Mul && isFloat(stmt.target.type()) && !loop.acrossItems) return;
    stmt = makeUpdate(stmt.target, sum->combine, updateOf(stmt)->operand);
    stmt.reorder = true;
  });
}

std::string verdictOnLoop(const std::string& counter, const std::string& obstacle) {
  return obstacle.empty()
             ? fmt::format("the loop over {} is vectorised", counter)
             : fmt::format("the loop over {} is not vectorised: {}", counter, obstacle);
}

/// Several running sums hide the latency of each, and two calls that of a function.
int vectorsFor(Workspace& work, const Nest& nest, const Stmt& loop) {
  const int operations = operationsIn(loop.body);
  const bool isLight = operations < kCallOperations;
  const bool waits = isLight ? !assignedBy(loop).empty() : operations < 2 * kCallOperations;
  if (!waits || !work.assume.isInformed() ||
      !work.assume.prefer(le(256, typicalTrips(work, nest.axes, loop))))
    return 1;
  return isLight ? 4 : 2;
}

/// Gives how many vectors each chosen loop takes at once, by its counter.
void chooseLoops(Workspace& work, const Nest& nest, Traffic& traffic, const Block& block,
                 std::unordered_map<Expr, int>& chosen) {
  for (const Stmt& stmt : block) {
    if (stmt.kind == StmtKind::For) {
      const Expr counter = stmt.results[0];
      std::string obstacle = obstacleOf(work, traffic, stmt);
      if (obstacle.empty() && isBetterWithin(work, traffic, traffic.streamsIn(stmt), counter))
        obstacle = "a loop inside it is the contiguous one";
      if (nest.purpose.empty()) work.remark(stmt.site, verdictOnLoop(counter.name(), obstacle));
      if (obstacle.empty()) {
        chosen[counter] = vectorsFor(work, nest, stmt);
        continue;
      }
    }
    chooseLoops(work, nest, traffic, stmt.body, chosen);
    chooseLoops(work, nest, traffic, stmt.otherwise, chosen);
  }
}

}  // namespace

int operationsIn(const Block& block) {
  int count = 0;
  ExprSet seen;
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Assert || stmt.kind == StmtKind::For) return;
    for (const Expr operand : stmt.operands)
      forEachNode(operand, seen, [&](Expr node) { count += costOf(node); });
  });
  return count;
}

bool isTinyAndScattered(const Block& body) {
  constexpr std::size_t kMostStatements = 6;
  const ExprSet loaded = declaredIn(body);
  const auto followsData = [&](const Stmt& stmt) {
    return stmt.kind != StmtKind::Atomic &&
           std::ranges::any_of(stmt.indices, [&](Expr i) { return mentionsAny(i, loaded); });
  };
  return body.size() <= kMostStatements && operationsIn(body) <= 2 &&
         std::ranges::any_of(body, followsData) &&
         std::ranges::all_of(body, [](const Stmt& stmt) { return stmt.body.empty(); });
}

std::string obstacleAcrossItems(Workspace& work, const Nest& nest) {
  const Dimension& axis = nest.axes.back();
  if (nest.isChunked && nest.axes.size() == 1) return "each is a chunk of a loop";
  if (axis.extent.integer().value_or(kFewestLanes) < kFewestLanes) return "it is too short";
  Traffic traffic(work, nest);
  if (isBetterWithin(work, traffic, traffic.streams(), axis.index))
    return "a loop within each item is the contiguous one";
  return obstacleIn(work, traffic, traffic.streams(), axis.index, nest.body);
}

void vectoriseLoops(Workspace& work, Nest& nest) {
  std::unordered_map<Expr, int> chosen;
  Traffic traffic(work, nest);
  chooseLoops(work, nest, traffic, nest.body, chosen);
  expandStmts(nest.body, [&](Stmt stmt, Block& out) {
    if (stmt.kind != StmtKind::For) return out.push_back(std::move(stmt));
    const LoopFacts facts = examineLoop(work, stmt);
    const auto found = chosen.find(stmt.results[0]);
    stmt.acrossItems = found != chosen.end();
    if (facts.isParallel()) allowReordering(stmt, facts);
    if (!stmt.acrossItems) {
      if (isTinyAndScattered(stmt.body)) stmt.unroll = 4;
      return out.push_back(std::move(stmt));
    }
    stmt.unroll = found->second;
    std::optional<Interior> parts = splitOffEdges(work, stmt, stmt.operands[1]);
    if (!parts) return out.push_back(std::move(stmt));
    out.push_back(std::move(parts->loop));
    out.push_back(std::move(parts->edges));
  });
  keepRepeatedCalls(work, nest.body);
  forEachStmt(nest.body, [&](Stmt& loop) {
    if (loop.kind != StmtKind::For || !loop.acrossItems) return;
    const Dimension run{loop.results[0], tripsOf(work, loop)};
    streamStores(work, nest, loop.body, run, work.itemCount(nest.axes) * run.extent);
  });
}

std::string verdictOnAxis(const std::string& axis, const std::string& obstacle) {
  return obstacle.empty() ? fmt::format("vectorised along {}", axis)
                          : fmt::format("not vectorised along {}: {}", axis, obstacle);
}

void retractVectors(std::vector<Remark>& remarks, const std::string& counter,
                    const std::string& obstacle) {
  for (Remark& remark : remarks) {
    for (const auto verdict : {verdictOnAxis, verdictOnLoop}) {
      if (remark.text == verdict(counter, {})) remark.text = verdict(counter, obstacle);
    }
  }
}

void unmarkLoops(Block& block) {
  forEachStmt(block, [](Stmt& stmt) { stmt.acrossItems &= stmt.kind != StmtKind::For; });
}

Stmt vectorLoop(Expr index, Expr begin, Expr end, int vectors, Block body) {
  Stmt loop = makeFor(index, begin, end, index.context().integer(1), std::move(body));
  loop.acrossItems = vectors > 0;
  loop.unroll = vectors;
  return loop;
}

}  // namespace ndk::schedule
