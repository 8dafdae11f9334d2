#include "compiler/lower/common/block_long_sums.h"

#include <array>
#include <limits>
#include <set>

#include "compiler/plan/long_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// No loop gets through this many iterations, and a block can be added to it without wrapping.
constexpr std::int64_t kEndless = std::int64_t{1} << 62;

/// What rounding lost when `a + b` became `sum`, or -0 if that is nothing or not finite.
Expr lostIn(Expr sum, Expr a, Expr b) {
  if (isComplex(sum.type())) {
    const auto of = [&](Op part) {
      return lostIn(unary(part, sum), unary(part, a), unary(part, b));
    };
    return binary(Op::Complex, of(Op::Real), of(Op::Imag));
  }
  Context& context = sum.context();
  const Expr lost = (a - sum) + b, size = math(MathFunction::Abs, std::array{lost});
  const Expr infinity = context.real(std::numeric_limits<double>::infinity(), sum.type());
  return select(lt(0, size) & lt(size, infinity), lost, context.real(-0.0, sum.type()));
}

class LoopBlocker {
 public:
  LoopBlocker(Workspace& work, Stmt loop, const SumBlocks& blocks)
      : work_(work), blocks_(blocks), loop_{std::move(loop)} {
    ExprMap parts;
    for (const Expr sum : blocks.sums) parts[sum] = addPart(sum);
    substitute(loop_, parts);
    // What reads a sum on the way out of the loop needs all of it.
    Rewriter withWholes([&](Expr node) { return wholes_.contains(node) ? wholes_[node] : node; });
    forEachStmt(loop_, [&](Stmt& stmt) {
      if (stmt.target && wholes_.contains(stmt.target)) return;
      for (Expr& index : stmt.indices) index = withWholes(index);
      for (Expr& operand : stmt.operands) operand = withWholes(operand);
    });
  }

  Block run() {
    const bool isOpenEnded = settleAtExits() || loop_[0].label != 0;
    append(start_, loop_[0].kind == StmtKind::Loop ? blocksOfLoop() : blocksOfFor(isOpenEnded));
    append(start_, std::move(settle_));
    return std::move(start_);
  }

 private:
  /// Gives the variable that takes the terms of one block in place of `sum`.
  Expr addPart(Expr sum) {
    const Expr zero = identityOf(work_.context, Combine::Add, sum.type());
    const Expr part = work_.context.mutableVariable(sum.name(), sum.type());
    const Expr total = work_.context.mutableVariable(sum.name() + "_total", sum.type());
    append(start_, {makeLet(part, zero), makeLet(total, zero)});
    const Expr next = define(flush_, total.name(), total + part);
    append(flush_, {makeAssign(part, lostIn(next, total, part)), makeAssign(total, next)});
    wholes_[part] = sum + (total + part);
    settle_.push_back(makeAssign(sum, wholes_[part]));
    settle_.back().reorder = true;
    return part;
  }

  /// Completes the sums before each exit that leaves the loop, and returns whether there is any.
  bool settleAtExits() {
    const std::set<int> outside = exitsFrom(loop_[0]);
    expandStmts(loop_, [&](Stmt stmt, Block& out) {
      if (stmt.kind == StmtKind::Exit && outside.contains(stmt.label)) append(out, settle_);
      out.push_back(std::move(stmt));
    });
    return !outside.empty();
  }

  Block blocksOfLoop() {
    Stmt inner =
        makeFor(work_.newIndex("iteration"), work_.integer(0), work_.integer(blocks_.iterations),
                work_.integer(1), std::move(loop_[0].body));
    inner.label = loop_[0].label;
    flush_.insert(flush_.begin(), std::move(inner));
    return {makeLoop(std::move(flush_))};
  }

  Block blocksOfFor(bool isOpenEnded) {
    Stmt& inner = loop_[0];
    Block out;
    for (Expr& bound : inner.operands)
      bound = bound.isMutable() ? define(out, "bound", bound) : bound;
    const Expr begin = inner.operands[0], end = inner.operands[1];
    const Expr stride = inner.operands[2] * blocks_.iterations;
    Expr span = max(end, begin) - begin;
    // Only a loop that ends early can have more iterations than this, and it never gets so far.
    if (isOpenEnded) span = convert(min(convert(span, Type::UInt64), kEndless), Type::Int64);
    const bool skipsBlocks = !isOpenEnded && isMostlyShort(inner, span);
    Block whole = skipsBlocks ? freshCopy(work_.context, loop_) : Block();
    inner.unroll = blocks_.unroll;
    const Expr done = work_.newIndex("done"), left = span - done;
    inner.operands[0] = begin + done;
    inner.operands[1] = select(lt(stride, left), begin + done + stride, end);
    loop_.push_back(makeIf(lt(stride, left), std::move(flush_)));
    Stmt outer = makeFor(done, work_.integer(0), span, stride, std::move(loop_));
    outer.unroll = 1;
    out.push_back(skipsBlocks ? makeIf(le(end - begin, stride), std::move(whole), {outer}) : outer);
    return out;
  }

  Workspace& work_;
  const SumBlocks& blocks_;
  Block loop_;
  ExprMap wholes_;  ///< For each part, the value of the variable that it stands in for.
  Block start_;     ///< Declares each part and its total.
  Block flush_;     ///< Moves each part into its total.
  Block settle_;    ///< Adds both to the variable that the loop summed into.
};

}  // namespace

void sumInBlocks(Workspace& work, Launch& launch) {
  if (!launch.sumsInBlocks) return;
  expandStmts(launch.stage.body, [&](Stmt stmt, Block& out) {
    const SumBlocks blocks = stmt.isLoop() ? chooseSumBlocks(work, stmt) : SumBlocks();
    if (blocks.sums.empty()) return out.push_back(std::move(stmt));
    append(out, LoopBlocker(work, std::move(stmt), blocks).run());
  });
}

}  // namespace ndk::middle
