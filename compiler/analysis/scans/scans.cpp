#include "compiler/analysis/scans/scans.h"

#include <ranges>

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/analysis/scans/trace.h"
#include "compiler/ir/cost.h"

namespace ndk::middle {
namespace {

using namespace ir;
using Accesses = std::vector<const Stmt*>;

/// A larger step could take a counter round its range and back to a valid index.
constexpr std::int64_t kLargestCounterStep = 1 << 10;

ExprSet affectedByCarried(const Stmt& loop) {
  const std::vector<Expr> carried = assignedBy(loop);
  return affectedBy(loop.body, {carried.begin(), carried.end()});
}

/// `value - base`, if that is a small constant. Widening conversions are looked through.
std::optional<std::int64_t> offsetFrom(Expr base, Expr value) {
  if (value == base) return 0;
  if (value.op() == Op::Convert && isInteger(value[0].type()) &&
      sizeOf(value.type()) >= sizeOf(base.type()))
    return offsetFrom(base, value[0]);
  if (value.op() != Op::Add && value.op() != Op::Sub) return std::nullopt;
  const auto rest = offsetFrom(base, value[0]), step = value[1].integer();
  if (!rest || !step || *step > kLargestCounterStep || *step < -kLargestCounterStep)
    return std::nullopt;
  return value.op() == Op::Add ? *rest + *step : *rest - *step;
}

/// True if each of `stores` lies beside one of `steps`, which all move a counter one way, and takes
/// a place along `dim` that the first such step passes over.
bool takeCountedPlaces(const VariableTrace& trace,
                       const std::vector<VariableTrace::Assignment>& steps, const Accesses& stores,
                       std::size_t dim) {
  const std::int64_t direction = offsetFrom(steps[0].before, steps[0].value) > 0 ? 1 : -1;
  std::int64_t lowest = kLargestCounterStep, highest = -kLargestCounterStep;
  std::set<const Stmt*> placed;
  for (const VariableTrace::Assignment& step : steps) {
    const std::int64_t length = offsetFrom(step.before, step.value).value_or(0) * direction;
    if (length <= 0) return false;
    for (const Stmt* store : stores) {
      if (!anyStmt(*step.block, [&](const Stmt& stmt) { return &stmt == store; })) continue;
      const auto place = offsetFrom(
          step.before, substitute(trace.uses.at(store)[dim], {{step.after, step.value}}));
      if (!place || !placed.insert(store).second) continue;
      lowest = std::min(lowest, *place * direction);
      highest = std::max(highest, *place * direction - length);
    }
  }
  return placed.size() == stores.size() && highest < lowest;
}

bool areCounted(Workspace& work, const Stmt& loop, const Accesses& accesses) {
  if (std::ranges::count(accesses, StmtKind::Store, &Stmt::kind) != std::ssize(accesses))
    return false;
  for (const Expr counter : assignedBy(loop)) {
    if (!isInteger(counter.type()) || sizeOf(counter.type()) < 4) continue;
    const VariableTrace trace(loop, counter);
    // A store between two steps goes with the earlier in `y(++c)`, and with the later in `y(c++)`.
    const std::vector<VariableTrace::Assignment> steps = trace.assignmentsTo(counter),
                                                 reversed(steps.rbegin(), steps.rend());
    const std::vector<Expr> shape = work[accesses[0]->array].shape;
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      // A counter that wraps has left the array first, and the call fails.
      if ((takeCountedPlaces(trace, steps, accesses, dim) ||
           takeCountedPlaces(trace, reversed, accesses, dim)) &&
          (sizeOf(counter.type()) == 8 || work.assume.require(le(shape[dim], kNarrowLimit))))
        return true;
    }
  }
  return false;
}

/// The accesses in `loop` to each array that it writes, but for loads from other rows.
std::map<ArrayId, Accesses> conflictsIn(Workspace& work, const Stmt& loop,
                                        const ExprSet& changing) {
  std::map<ArrayId, Accesses> writes, all;
  forEachStmt(loop.body, [&](const Stmt& stmt) {
    if (stmt.isWrite()) writes[stmt.array].push_back(&stmt);
  });

  forEachStmt(loop.body, [&](const Stmt& stmt) {
    if (!stmt.isAccess() || !writes.contains(stmt.array)) return;
    const auto misses = [&](const Stmt* write) { return areApart(work, stmt, *write, changing); };
    if (!std::ranges::all_of(writes[stmt.array], misses)) all[stmt.array].push_back(&stmt);
  });
  return all;
}

/// Summaries are made without the iteration's writes, so no load may follow one.
bool loadsOwnWrite(const Stmt& loop, const Accesses& accesses) {
  bool isWritten = false;
  return anyStmt(loop.body, [&](const Stmt& stmt) {
    const bool isOne = std::ranges::count(accesses, &stmt) != 0;
    isWritten |= stmt.isLoop() ? arraysWritten(stmt.body).contains(accesses[0]->array)
                               : isOne && stmt.isWrite();
    return isOne && isWritten && !stmt.results.empty();
  });
}

Obstacle memoryObstacle(Workspace& work, const Stmt& loop, const std::vector<Expr>& inductions) {
  ExprSet changing = declaredIn(loop.body);
  changing.insert(inductions.begin(), inductions.end());
  for (const auto& entry : conflictsIn(work, loop, changing)) {
    const Accesses& accesses = entry.second;
    const auto separates = [&](Expr induction) {
      return areSeparate(work, accesses, induction, changing);
    };
    const bool isFree =
        work[entry.first].space != Space::Local && !loadsOwnWrite(loop, accesses) &&
        (commuteWithEachOther(work, accesses) || std::ranges::all_of(inductions, separates) ||
         areCounted(work, loop, accesses));
    if (!isFree) return obstacleAbout(Remark::SharedElement, work[entry.first].name);
  }
  return {};
}

/// A summary starts from made-up values, on which a `while` might never end. Nor might a `for`, on
/// the values of a recurrence that then fails its guard.
bool mayHang(const Stmt& loop, const Levels& levels) {
  ExprSet guarded;
  for (const Recurrence& recurrence : levels | std::views::join) {
    if (recurrence.needsGuard()) guarded.insert(recurrence.variables[0]);
  }
  guarded = affectedBy(loop.body, std::move(guarded));
  const ExprSet affected = affectedByCarried(loop);
  return anyStmt(loop.body, [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::For ? usesAny(stmt, guarded)
                                      : stmt.kind == StmtKind::Loop && touchesAny(stmt, affected);
  });
}

bool mayRegroup(const Stmt& loop, const Recurrence& recurrence) {
  if (!recurrence.rounds()) return true;
  return loop.reorder && !isHalf(recurrence.variables[0].type()) && !recurrence.isReadAcrossStep;
}

Obstacle obstacleTo(Workspace& work, const Stmt& loop, const Levels& levels,
                    const std::vector<Expr>& inductions) {
  for (const Recurrence& recurrence : levels | std::views::join) {
    if (!mayRegroup(loop, recurrence))
      return obstacleAbout(Remark::OrderedSum, recurrence.variables[0].name());
  }
  return memoryObstacle(work, loop, inductions);
}

/// True if `node` may round differently in two copies of the code: a product may be fused into a
/// sum, and a library may have a vector form.
bool mayRoundDifferently(Expr node, const ExprSet& loaded) {
  if (!isFloat(node.type())) return false;
  if (node.op() == Op::Math) return node.function() > MathFunction::Rint;
  const auto isGiven = [&](Expr operand) {
    const Expr source = operand.op() == Op::Convert ? operand[0] : operand;
    return source.isLaunchInvariant() || loaded.contains(source);
  };
  const bool mayFuse = node.op() == Op::Add || node.op() == Op::Sub || node.op() == Op::Div;
  return mayFuse && !std::ranges::all_of(node.operands(), isGiven);
}

class DecisionFinder {
 public:
  DecisionFinder(const Stmt& loop, std::span<const std::vector<Recurrence>> levels) : loop_(loop) {
    for (const Recurrence& recurrence : levels | std::views::join) {
      const bool counts =
          recurrence.kind != Recurrence::Kind::Search && isIntegral(recurrence.variables[0].type());
      if (counts)
        exact_.insert(exact_.end(), recurrence.variables.begin(), recurrence.variables.end());
      if (recurrence.rounds())
        inexact_.insert(recurrence.variables.begin(), recurrence.variables.end());
    }
    findInexact();
  }

  std::optional<std::vector<Decision>> run() {
    for (const Expr variable : exact_) {
      if (!visit(loop_.body, variable, affectedBy(loop_.body, {variable}), false))
        return std::nullopt;
    }
    return found_;
  }

 private:
  /// Once their decisions are fixed, the integer recurrences pass no doubt on.
  void findInexact() {
    ExprSet loaded, seen;
    Block rest = loop_.body;
    expandStmts(rest, [&](Stmt stmt, Block& out) {
      if (std::ranges::count(exact_, stmt.target) == 0) out.push_back(std::move(stmt));
    });
    forEachStmt(loop_.body, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::Load) loaded.insert(stmt.results[0]);
      if (stmt.kind == StmtKind::Apply && !isIntegral(stmt.results[0].type()))
        inexact_.insert(stmt.results.begin(), stmt.results.end());
      forEachUse(stmt, [&](Expr use) {
        forEachNode(use, seen, [&](Expr node) {
          if (mayRoundDifferently(node, loaded)) inexact_.insert(node);
        });
      });
    });
    inexact_ = affectedBy(rest, std::move(inexact_));
  }

  bool visit(const Block& block, Expr variable, const ExprSet& own, bool isInLoop) {
    return std::ranges::all_of(block, [&](const Stmt& stmt) {
      const bool applies = stmt.kind == StmtKind::Apply && usesAny(stmt, own);
      if (!applies && std::ranges::count(assignedBy(stmt), variable) == 0) return true;
      if (isInLoop && usesAny(stmt, inexact_)) return false;
      ExprSet seen;
      for (const Expr operand : stmt.operands) collect(stmt, operand, own, seen);
      const bool repeats = isInLoop || stmt.isLoop();
      return visit(stmt.body, variable, own, repeats) &&
             visit(stmt.otherwise, variable, own, repeats);
    });
  }

  void collect(const Stmt& stmt, Expr node, const ExprSet& own, ExprSet& seen) {
    if (!seen.insert(node).second || !mentionsAny(node, inexact_)) return;
    if (!isIntegral(node.type()) || mentionsAny(node, own)) {
      for (const Expr operand : node.operands()) collect(stmt, operand, own, seen);
      return;
    }
    const auto isSame = [&](const Decision& other) {
      return other.stmt == &stmt && other.value == node;
    };
    if (std::ranges::none_of(found_, isSame)) found_.push_back({&stmt, node});
  }

  const Stmt& loop_;
  std::vector<Expr> exact_;
  ExprSet inexact_;  ///< Variables and operations.
  std::vector<Decision> found_;
};

}  // namespace

std::optional<Levels> examineScan(Workspace& work, const Stmt& loop,
                                  const std::vector<Expr>& inductions) {
  const auto isUnfit = [](const Stmt& stmt) {
    return stmt.kind == StmtKind::Print || stmt.kind == StmtKind::Allocate ||
           (stmt.isAtomic() && !stmt.results.empty());
  };
  if (loop.kind != StmtKind::For || leavesEarly(loop) || anyStmt(loop, isUnfit))
    return std::nullopt;
  std::optional<Levels> levels = recurrencesOf(loop);
  if (!levels || mayHang(loop, *levels) || obstacleTo(work, loop, *levels, inductions))
    return std::nullopt;
  return levels;
}

Obstacle obstacleToScan(Workspace& work, const Stmt& loop) {
  const Obstacle plain = examineLoop(work, loop).obstacle;
  if (!plain || plain->kind != Remark::CarriedValue) return plain;
  const std::optional<Levels> levels = leavesEarly(loop) ? std::nullopt : recurrencesOf(loop);
  const Obstacle closer = levels ? obstacleTo(work, loop, *levels, loop.results) : Obstacle();
  return closer ? closer : plain;
}

std::optional<std::vector<Decision>> decisionsOf(const Stmt& loop, const Levels& levels) {
  // Unless the iterations run again, the last level is found in one run, and needs no agreement.
  return DecisionFinder(loop,
                        std::span(levels).first(levels.size() - (needsFinalRun(loop) ? 0 : 1)))
      .run();
}

bool needsFinalRun(const Stmt& loop) {
  const ExprSet affected = affectedByCarried(loop);
  return hasEffects(loop) || anyStmt(loop.body, [&](const Stmt& stmt) {
           return usesAny(stmt, affected) && contains({stmt}, StmtKind::Assert);
         });
}

}  // namespace ndk::middle
