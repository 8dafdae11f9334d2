#include "compiler/transform/shorten_failing_loops.h"

#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// An end for `loop` by which the index in `check` has left its range, if it moves by a constant
/// in each iteration. Otherwise null.
Expr endOfRange(Workspace& work, const Stmt& loop, const Stmt& check) {
  const Expr induction = loop.results[0], begin = loop.operands[0], end = loop.operands[1];
  for (std::size_t dim = 0; dim < check.indices.size(); ++dim) {
    const Expr index = check.indices[dim], extent = work[check.array].shape[dim];
    if (!mentions(check.operands[0], lt(index, extent))) continue;
    const std::int64_t offset = work.algebra.distance(index, induction).value_or(kNarrowLimit);
    if (offset > -kNarrowLimit && offset < kNarrowLimit) {
      const Expr failing = select(isInside(begin + offset, extent), extent - offset, begin);
      return select(lt(failing, end), failing + 1, end);
    }
    if (!soleVariable(work, index, {induction}, declaredIn(loop.body))) continue;
    // The index is new in each iteration, and only `extent` of them are in range.
    const Expr isLonger = lt(convert(extent, Type::UInt64), convert(end - begin, Type::UInt64));
    return select(lt(begin, end) & isLonger, begin + extent + 1, end);
  }
  return {};
}

/// Finds the checks that a loop with no exit makes in its last iteration, and in the last of each
/// loop inside it, and that can be made before it starts.
class LastChecks {
 public:
  explicit LastChecks(const Stmt& loop) : changing_(changingIn(loop)) {
    visit(loop, loop.results[0].context().boolean(true));
  }

  Block checks;

 private:
  /// `stmt` runs if `runs` holds.
  void visit(const Stmt& stmt, Expr runs) {
    if (stmt.kind != StmtKind::Assert && stmt.kind != StmtKind::If && stmt.kind != StmtKind::For)
      return;
    Stmt head{.kind = stmt.kind,
              .operands = stmt.operands,
              .indices = stmt.indices,
              .array = stmt.array,
              .site = stmt.site};
    for (Expr& operand : head.operands) operand = substitute(operand, lasts_);
    for (Expr& index : head.indices) index = substitute(index, lasts_);
    if (usesAny(head, changing_)) return;
    Expr test = head.operands[0];
    if (stmt.kind == StmtKind::Assert) {
      head.operands[0] = test | ~runs;
      return checks.push_back(std::move(head));
    }
    if (stmt.kind == StmtKind::For) {
      test = lt(head.operands[0], head.operands[1]);
      lasts_[stmt.results[0]] = head.operands[1] - 1;
    }
    for (const Stmt& inner : stmt.body) visit(inner, runs & test);
    for (const Stmt& inner : stmt.otherwise) visit(inner, runs & ~test);
  }

  ExprSet changing_;
  ExprMap lasts_;
};

/// True of an `assert` of the user's on a value that the end of `loop` depends on.
bool validatesEnd(const Stmt& check, const Stmt& loop) {
  const auto isInEnd = [&](Expr node) {
    const bool isValue = node.op() == Op::Variable || node.op() == Op::Scalar;
    return isValue && mentions(loop.operands[1], node);
  };
  return check.kind == StmtKind::Assert && check.array == ArrayId::None &&
         !check.operands[0].isMutable() && anyNode(check.operands[0], isInEnd);
}

/// `before` is the code ahead of `loop` in its block, to which this may add checks.
void shorten(Workspace& work, Stmt& loop, Block& before) {
  Expr runs = work.context.boolean(true), end;
  for (const Stmt& check : before) {
    if (validatesEnd(check, loop)) runs = runs & check.operands[0];
  }
  for (const Stmt& check : loop.body) {
    if (!end && check.kind == StmtKind::Assert) end = endOfRange(work, loop, check);
  }
  if (!end && !contains(loop.body, StmtKind::Exit)) {
    LastChecks last(loop);
    for (Stmt& check : last.checks) {
      runs = runs & check.operands[0];
      before.push_back(std::move(check));
    }
  }
  loop.operands[1] = select(runs, end ? end : loop.operands[1], loop.operands[0]);
}

void shortenIn(Workspace& work, Block& block) {
  Block out;
  for (Stmt& stmt : block) {
    if (hasBoundFromData(work, stmt)) shorten(work, stmt, out);
    shortenIn(work, stmt.body);
    shortenIn(work, stmt.otherwise);
    out.push_back(std::move(stmt));
  }
  block = std::move(out);
}

}  // namespace

void shortenFailingLoops(Workspace& work, Stage& stage) { shortenIn(work, stage.body); }

}  // namespace ndk::middle
