#include "compiler/transform/shorten_failing_loops.h"

#include <optional>

#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Finds an iteration by which a loop has failed. Every end that it gives is at most the loop's
/// own, and is null where it finds none.
class FailureHorizon {
 public:
  FailureHorizon(Workspace& work, const Stmt& loop)
      : work_(work),
        induction_(loop.results[0]),
        begin_(loop.operands[0]),
        end_(loop.operands[1]),
        changing_(declaredIn(loop.body)) {}

  /// `block` is the loop's body, or that of an inner loop that every iteration runs.
  Expr endFor(const Block& block) {
    for (const Stmt& stmt : block) {
      if (stmt.kind != StmtKind::Assert) continue;
      if (const Expr end = stmt.indices.empty() ? endForAssertion(stmt) : endForAccess(stmt))
        return end;
    }
    Expr least;
    for (const Stmt& stmt : block) {
      Expr end;
      if (stmt.kind == StmtKind::For) end = endForInnerLoop(stmt);
      if (stmt.kind == StmtKind::Assert && isFixed(stmt.operands[0]))
        end = select(stmt.operands[0], end_, endAfter(begin_));
      if (end) least = least ? min(least, end) : end;
    }
    return least;
  }

 private:
  bool isFixed(Expr expr) const {
    return !mentions(expr, induction_) && !mentionsAny(expr, changing_);
  }

  /// `index` less the induction variable, if that is a constant far from overflow.
  std::optional<std::int64_t> offsetOf(Expr index) {
    const auto offset = work_.algebra.distance(index, induction_);
    return offset > -kNarrowLimit && offset < kNarrowLimit ? offset : std::nullopt;
  }

  Expr endAfter(Expr failing) const { return select(lt(failing, end_), failing + 1, end_); }

  Expr endForAccess(const Stmt& check) {
    for (std::size_t dim = 0; dim < check.indices.size(); ++dim) {
      const Expr index = check.indices[dim], extent = work_[check.array].shape[dim];
      if (!mentions(check.operands[0], lt(index, extent))) continue;
      if (const auto offset = offsetOf(index)) {
        const Expr first = begin_ + *offset;
        return endAfter(select(le(0, first) & lt(first, extent), extent - *offset, begin_));
      }
      if (!soleVariable(work_, index, {induction_}, changing_)) continue;
      // The index is new in each iteration, and only `extent` of them are in range.
      const Expr isLonger = lt(convert(extent, Type::UInt64), convert(end_ - begin_, Type::UInt64));
      return select(lt(begin_, end_) & isLonger, begin_ + extent + 1, end_);
    }
    return {};
  }

  /// Knows `assert(k < limit)` and `assert(k <= limit)`.
  Expr endForAssertion(const Stmt& check) {
    const Expr test = check.operands[0];
    if ((test.op() != Op::Lt && test.op() != Op::Le) || test[0] != induction_ || !isFixed(test[1]))
      return {};
    const Expr last = test[1], failing = test.op() == Op::Lt ? last : last + 1;
    return select(lt(last, end_), endAfter(max(failing, begin_)), end_);
  }

  Expr endForInnerLoop(const Stmt& inner) {
    const Expr begin = inner.operands[0], end = inner.operands[1];
    if (!isFixed(begin) || !isFixed(end)) return {};
    if (const Expr own = endFor(inner.body)) return select(lt(begin, end), own, end_);
    // An inner loop that is shortened fails in the first iteration of this one.
    const Expr shortened = FailureHorizon(work_, inner).endFor(inner.body);
    if (!shortened || !isFixed(shortened)) return {};
    return select(lt(begin, end) & lt(shortened, end), endAfter(begin_), end_);
  }

  Workspace& work_;
  Expr induction_;
  Expr begin_;
  Expr end_;
  ExprSet changing_;
};

}  // namespace

void shortenFailingLoops(Workspace& work, Stage& stage) {
  forEachStmt(stage.body, [&](Stmt& loop) {
    if (!hasBoundFromData(work, loop) || !contains(loop.body, StmtKind::Assert)) return;
    if (const Expr end = FailureHorizon(work, loop).endFor(loop.body)) loop.operands[1] = end;
  });
}

}  // namespace ndk::middle
