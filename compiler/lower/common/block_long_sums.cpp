#include "compiler/lower/common/block_long_sums.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <optional>
#include <set>

#include "compiler/analysis/long_sums.h"
#include "compiler/ir/local_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The terms of a block lose about 1e-4 of their sum at worst.
constexpr int kBlockTerms = 4096;

/// A loop that runs in vectors spreads its terms over at least this many lanes.
constexpr int kFewestLanes = 4;

/// With fewer rounds in a block, a vector loop would never fill its vectors.
constexpr int kFewestRounds = 64;

/// A loop with a constant number of rounds up to this counts as so many statements.
constexpr std::int64_t kMostWrittenOut = 256;
constexpr std::int64_t kEndless = std::int64_t{1} << 62;

std::optional<std::int64_t> writtenOutTrips(const Stmt& loop) {
  if (loop.kind != StmtKind::For || !loop.operands[0].integer() || !loop.operands[1].integer())
    return std::nullopt;
  const Wide span = Wide{*loop.operands[1].integer()} - *loop.operands[0].integer();
  if (span > kMostWrittenOut) return std::nullopt;
  return static_cast<std::int64_t>(std::max<Wide>(span, 1));
}

/// The most terms that one pass through `block` adds to `variable`.
std::int64_t termsIn(const Block& block, Expr variable) {
  std::int64_t terms = 0;
  for (const Stmt& stmt : block) {
    const std::int64_t inner = termsIn(stmt.body, variable) + termsIn(stmt.otherwise, variable);
    terms += stmt.target == variable ? 1 : inner * writtenOutTrips(stmt).value_or(1);
  }
  return std::min<std::int64_t>(terms, kBlockTerms * kBlockTerms);
}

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
  LoopBlocker(Workspace& work, Stmt loop, const std::vector<Expr>& sums)
      : work_(work), loop_{std::move(loop)} {
    ExprMap parts;
    for (const Expr sum : sums) {
      termsPerRound_ = std::max(termsPerRound_, termsIn(loop_[0].body, sum));
      parts[sum] = addPart(sum);
    }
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

  /// Returns whether the loop has any exit that leaves it.
  bool settleAtExits() {
    const std::set<int> outside = exitsFrom(loop_[0]);
    expandStmts(loop_, [&](Stmt stmt, Block& out) {
      if (stmt.kind == StmtKind::Exit && outside.contains(stmt.label)) append(out, settle_);
      out.push_back(std::move(stmt));
    });
    return !outside.empty();
  }

  std::int64_t roundsPerBlock() const {
    const int terms = kBlockTerms * (loop_[0].isVectorLoop() ? kFewestLanes : 1);
    const auto rounds = std::bit_floor(static_cast<std::uint64_t>(terms / termsPerRound_));
    return work_.tuned("sum_block", std::max(static_cast<int>(rounds), kFewestRounds));
  }

  Block blocksOfLoop() {
    Stmt inner = makeFor(work_.newIndex("round"), work_.integer(0), work_.integer(roundsPerBlock()),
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
    const Expr stride = inner.operands[2] * roundsPerBlock();
    Expr span = max(end, begin) - begin;
    // Only a loop that ends early can have more rounds than this, and it never gets so far.
    if (isOpenEnded) span = convert(min(convert(span, Type::UInt64), kEndless), Type::Int64);
    // Rows whose lengths come from data are mostly short, so they get a copy with no blocks.
    const bool skipsBlocks =
        !isOpenEnded && !span.isLaunchInvariant() && !anyStmt(inner.body, [](const Stmt& stmt) {
          return stmt.isLoop() || stmt.kind == StmtKind::Barrier;
        });
    Block whole = skipsBlocks ? freshCopy(work_.context, loop_) : Block();
    // Code for unknown strides needs so many registers that further unrolling would spill.
    if (work_.isGpu() && !work_.assume.isInformed() && inner.unroll == 0) inner.unroll = 2;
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
  Block loop_;
  std::int64_t termsPerRound_ = 1;
  ExprMap wholes_;  ///< For each part, the value of the variable that it stands in for.
  Block start_;
  Block flush_;   ///< Moves each part into its total.
  Block settle_;  ///< Adds both to the variable that the loop summed into.
};

/// The variables whose sums in `loop` may be too long to leave as they are.
std::vector<Expr> sumsToBlock(const Workspace& work, const Stmt& loop) {
  const std::optional<std::int64_t> trips = writtenOutTrips(loop);
  std::vector<Expr> variables;
  ExprSet seen;
  for (const LocalSum& sum : variableSums(work, loop)) {
    if (!seen.insert(sum.old).second) continue;
    if (!trips || *trips * termsIn(loop.body, sum.old) > kBlockTerms) variables.push_back(sum.old);
  }
  return variables;
}

}  // namespace

void sumInBlocks(Workspace& work, Launch& launch) {
  if (!launch.sumsInBlocks) return;
  expandStmts(launch.stage.body, [&](Stmt stmt, Block& out) {
    const std::vector<Expr> sums = stmt.isLoop() ? sumsToBlock(work, stmt) : std::vector<Expr>();
    if (sums.empty()) return out.push_back(std::move(stmt));
    append(out, LoopBlocker(work, std::move(stmt), sums).run());
  });
}

}  // namespace ndk::middle
