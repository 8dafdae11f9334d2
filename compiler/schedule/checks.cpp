#include "compiler/schedule/checks.h"

#include <algorithm>
#include <map>

#include "compiler/schedule/failing_loops.h"
#include "compiler/schedule/loops.h"
#include "compiler/schedule/term_counts.h"

namespace ndk::schedule {
namespace {

using namespace ir;
using safety::Settlement;

Expr isInside(Expr index, Expr extent) { return le(0, index) & lt(index, extent); }

/// Respells an index that is known to be in range as a boundary mode, if it is one written by hand,
/// such as `min(i + 1, n - 1)` or `(i + n - 1) % n`.
Expr asBoundaryMode(Workspace& work, const std::vector<Dimension>& axes, Expr index, Expr extent) {
  if ((index.op() == Op::Rem || index.op() == Op::Mod) && index[1] == extent) {
    const SplitIndex less = work.algebra.split(index[0] - extent);
    const bool addsExtent = !extent.integer() &&
                            std::ranges::count(axes, less.base, &Dimension::index) != 0 &&
                            less.constant > -kNarrowLimit && less.constant < kNarrowLimit;
    return remap(Boundary::Wrap, addsExtent ? less.base + less.constant : index[0], extent);
  }
  const auto isLimit = [&](Op op, Expr bound) {
    return op == Op::Max ? bound.is(0) : op == Op::Min && work.algebra.distance(extent, bound) == 1;
  };
  Expr inner = index;
  while (inner.operands().size() == 2 &&
         (isLimit(inner.op(), inner[0]) || isLimit(inner.op(), inner[1]))) {
    inner = inner[isLimit(inner.op(), inner[1]) ? 0 : 1];
  }
  return inner == index ? index : remap(Boundary::Nearest, inner, extent);
}

class AccessGuard {
 public:
  AccessGuard(Workspace& work, const std::vector<Dimension>& axes, Stmt access)
      : work_(work),
        axes_(axes),
        array_(work[access.array]),
        access_(std::move(access)),
        written_(access_.indices),
        valid_(work.context.boolean(true)),
        inside_(valid_) {
    for (std::size_t dim = 0; dim < written_.size(); ++dim) settle(dim);
  }

  void emit(Block& out) {
    if (!valid_.is(1)) {
      out.push_back(makeAssert(valid_, access_.site));
      out.back().array = access_.array;
      out.back().indices = written_;
    }
    const Expr happens = valid_ & inside_;
    if (happens.is(1)) {
      out.push_back(std::move(access_));
    } else if (access_.results.empty()) {
      out.push_back(makeIf(happens, {std::move(access_)}));
    } else {
      emitRead(happens, out);
    }
  }

 private:
  void settle(std::size_t dim) {
    const safety::IndexFacts& facts = work_.request.facts[access_.site].indices[dim];
    const Boundary mode = array_.boundary.empty() ? Boundary::None : array_.boundary[dim];
    const Expr index = written_[dim], extent = array_.shape[dim];
    const bool isInRange = facts.settlement == Settlement::Proved ||
                           (facts.settlement == Settlement::AtLaunch && mode == Boundary::None);
    if (isInRange && !access_.isWrite())
      access_.indices[dim] = asBoundaryMode(work_, axes_, index, extent);
    if (isInRange) return;
    if (mode == Boundary::Constant) {
      inside_ = inside_ & isInside(index, extent);
      access_.indices[dim] = remap(Boundary::Nearest, index, extent);
    } else if (mode != Boundary::None) {
      access_.indices[dim] = remap(mode, index, extent);
      const bool mayBeEmpty = facts.settlement == Settlement::InKernel;
      if (mayBeEmpty && !work_.assume.require(lt(0, extent))) valid_ = valid_ & lt(0, extent);
    } else if (facts.settlement == Settlement::InKernel) {
      if (facts.safeWhen && work_.assume.require(facts.safeWhen)) {
        work_.remark(access_.site, "at these sizes the check cannot fail, so it is left out");
        return;
      }
      valid_ = valid_ & isInside(index, extent);
      checked_.push_back(dim);
    }
  }

  void emitRead(Expr happens, Block& out) {
    const Expr result = access_.results[0];
    const Expr read = access_.results[0] = work_.context.variable(result.name(), result.type());
    const Expr otherwise = inside_.is(1) ? work_.context.integer(0, result.type()) : array_.outside;
    const auto isFilled = [&](Expr extent) { return work_.assume.require(lt(0, extent)); };
    if (access_.kind == StmtKind::Load && std::ranges::all_of(array_.shape, isFilled)) {
      for (const std::size_t dim : checked_) {
        const Expr index = written_[dim];
        access_.indices[dim] = select(isInside(index, array_.shape[dim]), index, work_.integer(0));
      }
      out.push_back(std::move(access_));
      out.push_back(makeLet(result, select(inside_, read, otherwise)));
      return;
    }
    const Expr cell = work_.context.mutableVariable(result.name(), result.type());
    out.push_back(makeLet(cell, otherwise));
    out.push_back(makeIf(happens, {std::move(access_), makeAssign(cell, read)}));
    out.push_back(makeLet(result, cell));
  }

  Workspace& work_;
  const std::vector<Dimension>& axes_;
  const Array& array_;
  Stmt access_;
  std::vector<Expr> written_;  ///< The indices before they were put in range.
  std::vector<std::size_t> checked_;
  Expr valid_;   ///< False if the call fails.
  Expr inside_;  ///< False if the load gives the array's outside value.
};

bool isAssert(const Stmt& stmt) { return stmt.kind == StmtKind::Assert; }

/// Where every round of a loop checks its counter as an index, checks the bounds instead, once. The
/// loop is skipped if they fail.
void checkBoundsOnce(Workspace& work, Stmt loop, Block& out) {
  const Expr counter = loop.results[0], zero = work.integer(0);
  const bool runsEveryRound =
      !contains(loop.body, StmtKind::Loop) && !contains(loop.body, StmtKind::Exit);
  ExprMap settled;
  for (const Stmt& check : loop.body) {
    if (!isAssert(check) || check.indices != std::vector{counter}) continue;
    const Expr extent = work[check.array].shape[0], test = isInside(counter, extent);
    if (check.operands[0] != test || !runsEveryRound) continue;
    if (!settled.emplace(test, work.context.boolean(true)).second) continue;
    const Expr begin = loop.operands[0], end = loop.operands[1];
    const Expr fits = le(0, begin) & le(end, extent);
    Stmt& once = out.emplace_back(check);
    once.operands[0] = fits | le(end, begin);
    once.indices[0] = select(isInside(begin, extent), extent, begin);
    // The clamps change nothing, but show that the counter is small.
    loop.operands[0] = define(out, "begin", max(min(begin, extent), 0));
    loop.operands[1] = define(out, "end", max(min(select(fits, end, zero), extent), 0));
  }
  substitute(loop.body, settled);
  out.push_back(std::move(loop));
}

/// True if a loop makes no more rounds than the call has elements in some array.
bool isProportionate(Workspace& work, Expr trips) {
  constexpr int kFewRounds = 1 << 16;
  Expr most = work.integer(kFewRounds);
  for (std::size_t id = 0; id < work.arrays.size(); ++id)
    most = max(most, work.elementCount(static_cast<ArrayId>(id)));
  return trips && work.assume.require(le(trips, most));
}

/// Labels the loops that a failure could keep going for ever: a `while`, even one that has become a
/// `For`, and a `For` whose `break` may be all that is meant to end it.
void endLoopsAtFailure(Workspace& work, Nest& nest) {
  std::set<SiteId> whiles;
  forEachStmt(work.request.kernel.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Loop) whiles.insert(stmt.site);
  });
  const int item = work.context.freshLabel();
  TermCounts counts(work, nest);
  bool endsAny = false;
  forEachStmt(nest.body, [&](Stmt& stmt) {
    const bool isOpenEnded = stmt.isLoop() && (whiles.contains(stmt.site) || jumpsOut(stmt));
    if (!isOpenEnded || isProportionate(work, counts.trips(stmt))) return;
    stmt.label = item;
    endsAny = true;
  });
  // Merely leaving the loop would not do: what follows may be proved safe by its exit condition.
  if (endsAny) nest.body = {makeScope(item, std::move(nest.body))};
}

/// The site and indices of the last access or assertion that failed in a thread.
class FailureRecord {
 public:
  explicit FailureRecord(Workspace& work)
      : work_(work), site_(work.context.mutableVariable("failed_site", Type::Int32)) {}

  /// A CPU predicts a branch around the record, and a GPU does better without one.
  void update(const Stmt& check, Block& out) {
    Block failed;
    const auto keepUnless = [&](Expr cell, Expr value) {
      failed.push_back(makeAssign(cell, work_.isGpu() ? select(holds_, cell, value) : value));
    };
    holds_ = define(out, "holds", check.operands[0]);
    keepUnless(site_, work_.context.integer(static_cast<int>(check.site), Type::Int32));
    for (std::size_t dim = 0; dim < check.indices.size(); ++dim) {
      if (dim == indices_.size()) {
        indices_.push_back(work_.context.mutableVariable("failed_index", Type::Int64));
      }
      keepUnless(indices_[dim], check.indices[dim]);
    }
    arrays_[check.site] = check.array;
    append(out, work_.isGpu() ? std::move(failed) : Block{makeIf(~holds_, std::move(failed))});
  }

  Expr hasFailed() const { return le(0, site_); }

  Block declarations() const {
    Block out{makeLet(site_, work_.context.integer(-1, Type::Int32))};
    for (const Expr index : indices_) out.push_back(makeLet(index, work_.integer(0)));
    return out;
  }

  Stmt report() const {
    std::vector<Expr> operands{convert(site_, Type::Int64)};
    for (std::size_t dim = 0; dim < indices_.size(); ++dim) {
      Expr extent = work_.integer(0);
      for (const auto& [site, array] : arrays_) {
        if (array == ArrayId::None || dim >= work_[array].shape.size()) continue;
        extent = select(eq(site_, static_cast<int>(site)), work_[array].shape[dim], extent);
      }
      operands.insert(operands.end(), {indices_[dim], extent});
    }
    return makeIf(hasFailed(), {{.kind = StmtKind::Report, .operands = std::move(operands)}});
  }

 private:
  Workspace& work_;
  Expr site_;
  Expr holds_;
  std::vector<Expr> indices_;
  std::map<SiteId, ArrayId> arrays_;
};

/// Puts each long run of checks behind one branch, so that a check that holds costs a comparison
/// and no more. In a loop the branch would keep the loads of later rounds from starting early.
void gatherChecks(Block& block) {
  constexpr std::ptrdiff_t kLongRun = 4;
  Block out;
  for (auto first = block.begin(); first != block.end();) {
    const auto last = std::find_if_not(first, block.end(), isAssert);
    if (last - first >= kLongRun) {
      Expr all = first->operands[0];
      for (auto check = first + 1; check != last; ++check) all = all & check->operands[0];
      out.push_back(makeIf(~all, Block(first, last)));
      first = last;
      continue;
    }
    if (first->kind == StmtKind::If) {
      gatherChecks(first->body);
      gatherChecks(first->otherwise);
    }
    out.push_back(std::move(*first++));
  }
  block = std::move(out);
}

}  // namespace

void guardAccesses(Workspace& work, Nest& nest) {
  hoistInnerBounds(work, nest.body);
  expandStmts(nest.body, [&](Stmt stmt, Block& out) {
    if (stmt.isAccess()) return AccessGuard(work, nest.axes, std::move(stmt)).emit(out);
    out.push_back(std::move(stmt));
  });
  tidy(work, nest.body);
  bool hasRaggedLoop = false;
  expandStmts(nest.body, [&](Stmt stmt, Block& out) {
    if (!isRagged(stmt)) return out.push_back(std::move(stmt));
    hasRaggedLoop = true;
    checkBoundsOnce(work, std::move(stmt), out);
  });
  if (hasRaggedLoop) tidy(work, nest.body);
  shortenFailingLoops(work, nest.body);
  if (anyStmt(nest.body, isAssert)) endLoopsAtFailure(work, nest);
}

bool recordFailures(Workspace& work, Block& body) {
  const bool canFail = anyStmt(body, isAssert);
  if (canFail) gatherChecks(body);
  FailureRecord record(work);
  expandStmts(body, [&](Stmt stmt, Block& out) {
    if (isAssert(stmt)) return record.update(stmt, out);
    if (stmt.isLoop() && stmt.label != 0) {
      if (canFail) stmt.body.push_back(makeIf(record.hasFailed(), {makeExit(stmt.label)}));
      stmt.label = 0;
    }
    out.push_back(std::move(stmt));
  });
  if (!canFail) return false;
  Block recorded = record.declarations();
  append(recorded, std::move(body));
  recorded.push_back(record.report());
  body = std::move(recorded);
  return true;
}

}  // namespace ndk::schedule
