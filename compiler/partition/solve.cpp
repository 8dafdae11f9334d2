#include "compiler/partition/solve.h"

#include "compiler/analysis/loops.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A warp is as fast over the sums of a shorter loop.
constexpr int kFewestIterations = 512;
/// A block of a lone solve is enough work for a CPU's threads only from this length. That of a
/// factorisation also has all the rows below it.
constexpr int kFewestCpuIterations = 2048;
/// These bound the code of a block.
constexpr int kMostStatementsOfTerm = 8;
constexpr int kMostStatements = 40;

class Finder {
 public:
  Finder(Workspace& work, const Kernel& kernel, const Stmt& loop)
      : work_(work), kernel_(kernel), loop_(loop), index_(loop.results[0]) {}

  std::optional<Solve> run() {
    solve_ = {&loop_, loop_.operands[2].is(1) ? 1 : -1};
    solve_.count = work_.algebra.canonical((loop_.operands[1] - loop_.operands[0]) * solve_.step);
    if (isNestOverRows(loop_.body.back())) solve_.rows = &loop_.body.back();
    if (!addSums(loop_.body, false) || (solve_.rows && !addSums(solve_.rows->body, true)) ||
        solve_.sums.empty() || (solve_.rows && !keepsToRows()) || !isModest(loop_.operands[0]) ||
        !isModest(loop_.operands[1]))
      return std::nullopt;
    Expr fits = lt(0, solve_.count);
    for (const Solve::Sum& sum : solve_.sums) {
      if (!isModest(sum.fixed)) return std::nullopt;
      const Expr firstTerms = (loop_.operands[0] + sum.gap - sum.fixed) * solve_.step;
      fits = fits & le(0, firstTerms) & (lt(0, firstTerms) | hasFirstElement(sum));
    }
    if (solve_.rows && !isModest(solve_.rows->operands[1])) return std::nullopt;
    if (solve_.rows) fits = fits & le(loop_.operands[1], solve_.rows->operands[1]);
    const int fewest = work_.isGpu() || solve_.rows ? kFewestIterations : kFewestCpuIterations;
    const bool isLong = work_.assume.prefer(le(work_.tuned("solve_length", fewest), solve_.count));
    return isLong && work_.assume.require(fits) ? std::optional(solve_) : std::nullopt;
  }

 private:
  bool isModest(Expr size) { return isWithin(work_, size, kNarrowLimit); }

  /// The condition that what `sum` adds to exists in the first iteration. A block adds to it even
  /// if that has no term, which the proof of its index may have taken for granted.
  Expr hasFirstElement(const Solve::Sum& sum) {
    const Stmt& update = sum.loop->body.back();
    const Expr first = loop_.operands[0];
    std::vector<ExprMap> corners{{{index_, first}}};
    if (sum.isOfRow) {
      const Expr row = solve_.rows->results[0];
      corners = {{{index_, first}, {row, first + 1}},
                 {{index_, first}, {row, solve_.rows->operands[1] - 1}}};
    }
    Expr exists = work_.context.boolean(true);
    for (std::size_t dim = 0; dim < update.indices.size(); ++dim) {
      const Expr index = update.indices[dim];
      const bool isLinear = !sum.isOfRow || work_.algebra.strideOf(index, solve_.rows->results[0]);
      for (const ExprMap& corner : corners) {
        const Expr at = work_.algebra.canonical(substitute(index, corner));
        if (!isLinear || !isSizeExpr(at)) return work_.context.boolean(false);
        exists = exists & isInside(at, kernel_[update.array].shape[dim]);
      }
    }
    return exists;
  }

  bool isNestOverRows(const Stmt& stmt) {
    return solve_.step == 1 && isOverItems(work_, stmt) && stmt.operands[2].is(1) &&
           hasLoop(stmt.body) && work_.algebra.distance(stmt.operands[0], index_) == 1 &&
           kernel_.axesFrom(stmt).size() <= 1;
  }

  /// Gives false if `block` has any other loop, or code that cannot be written out.
  bool addSums(const Block& block, bool isOfRow) {
    const auto isIrregular = [&](const Stmt& stmt) {
      const bool isRemapped =
          stmt.isAccess() && std::ranges::any_of(kernel_.modesOf(stmt).boundary, [](Boundary mode) {
            return mode != Boundary::None;
          });
      return stmt.isLoop() || stmt.isAtomic() || stmt.kind == StmtKind::Exit ||
             stmt.kind == StmtKind::Print || isRemapped || stmt.combine == Combine::User ||
             (stmt.kind == StmtKind::Allocate && !kernel_[stmt.array].shape.empty());
    };
    return std::ranges::all_of(block, [&](const Stmt& stmt) {
      if (&stmt == solve_.rows) return true;
      return stmt.kind == StmtKind::For ? !anyStmt(stmt.body, isIrregular) && addSum(stmt, isOfRow)
                                        : !anyStmt(stmt, isIrregular);
    });
  }

  /// It must go from a fixed end up to the outer index, or to some way before it.
  bool addSum(const Stmt& loop, bool isOfRow) {
    if (loop.body.empty() || !loop.operands[2].is(1) || kernel_.attributesAt(loop.site).strict)
      return false;
    const bool isForward = solve_.step > 0;
    const auto gap = work_.algebra.distance(isForward ? endOf(loop) : loop.operands[0], index_);
    const Solve::Sum sum{&loop, termOf(loop.body), loop.operands[isForward ? 0 : 1],
                         gap.value_or(kNarrowLimit), isOfRow};
    solve_.sums.push_back(sum);
    return (isForward ? sum.gap <= 0 : sum.gap >= 1) && sum.gap > -kNarrowLimit &&
           sum.gap < kNarrowLimit && sum.term && hasPlainTerms(sum);
  }

  bool hasPlainTerms(const Solve::Sum& sum) const {
    const Block& code = sum.loop->body;
    const Stmt& update = code.back();
    const ExprSet own = changingIn(*sum.loop);
    ExprSet outer = declaredIn(loop_.body);
    std::erase_if(outer, [&](Expr variable) {
      return variable != update.target &&
             (own.contains(variable) || (sum.isOfRow && variable == solve_.rows->results[0]));
    });
    const auto isPlain = [&](const Stmt& stmt) {
      const bool isValue =
          stmt.kind == StmtKind::Let ||
          (stmt.kind == StmtKind::Load && isFinal(sum, stmt) && isFactor(sum, stmt));
      return isValue && !usesAny(stmt, outer);
    };
    const Type type = update.target ? update.target.type() : kernel_[update.array].type;
    return std::ssize(code) <= kMostStatementsOfTerm &&
           std::all_of(code.begin(), code.end() - 1, isPlain) && !mentionsAny(sum.term, outer) &&
           !mentionsAny(update.indices, own) && sum.term.type() == type && sizeOf(type) >= 4;
  }

  /// True if `load` reads what the iteration with the sum's index wrote, or nothing that any
  /// writes.
  bool isFinal(const Solve::Sum& sum, const Stmt& load) const {
    std::vector<const Stmt*> writes = accessesTo(loop_.body, load.array);
    std::erase_if(writes, [](const Stmt* access) { return !access->isWrite(); });
    for (std::size_t dim = 0; dim < load.indices.size(); ++dim) {
      const auto isOwn = [&](const Stmt* write) { return write->indices[dim] == index_; };
      if (load.indices[dim] == sum.loop->results[0] && std::ranges::all_of(writes, isOwn))
        return true;
    }
    return writes.empty();
  }

  /// True unless `load` joins the row to the iteration. It is then in range for any pair of the
  /// two.
  bool isFactor(const Solve::Sum& sum, const Stmt& load) const {
    if (!sum.isOfRow) return true;
    return !mentionsAny(load.indices, declaredIn(sum.loop->body)) &&
           !(mentionsAny(load.indices, {index_}) &&
             mentionsAny(load.indices, {solve_.rows->results[0]}));
  }

  /// Each array that is written needs a dim that tells the rows apart.
  bool keepsToRows() const {
    const Stmt& rows = *solve_.rows;
    const auto sharesScalar = [&](const Stmt& stmt) {
      return stmt.isAccess() && stmt.indices.empty() && !isOwnLocal(stmt.array);
    };
    if (!assignedBy(loop_).empty() || anyStmt(rows.body, sharesScalar)) return false;
    return std::ranges::all_of(outerArraysWritten(loop_.body), [&](ArrayId array) {
      bool isFound = false;
      for (std::size_t dim = 0; dim < kernel_[array].shape.size(); ++dim)
        isFound |= tellsRowsApart(array, dim);
      return isFound;
    });
  }

  /// True of a scalar that an item allocates, or that nothing in the loop writes.
  bool isOwnLocal(ArrayId array) const {
    const Block& item = solve_.rows->body;
    return !arraysWritten(loop_.body).contains(array) || anyStmt(item, [&](const Stmt& stmt) {
      return stmt.kind == StmtKind::Allocate && stmt.array == array;
    });
  }

  bool tellsRowsApart(ArrayId array, std::size_t dim) const {
    const Expr row = solve_.rows->results[0];
    const std::vector<const Stmt*> ofRows = accessesTo(solve_.rows->body, array);
    return std::ranges::all_of(accessesTo(loop_.body, array), [&](const Stmt* access) {
      const Expr index = access->indices[dim];
      if (access->isWrite())
        return index == (std::ranges::count(ofRows, access) != 0 ? row : index_);
      const auto isFinished = [&](const Solve::Sum& sum) { return index == sum.loop->results[0]; };
      return index == row || index == index_ || std::ranges::any_of(solve_.sums, isFinished);
    });
  }

  Workspace& work_;
  const Kernel& kernel_;
  const Stmt& loop_;
  Expr index_;
  Solve solve_;
};

}  // namespace

std::optional<Solve> findSolve(Workspace& work, const Kernel& kernel, const Stmt& loop) {
  const bool isCandidate = loop.kind == StmtKind::For && !isOverItems(work, loop) &&
                           (loop.operands[2].is(1) || loop.operands[2].is(-1)) &&
                           hasLoop(loop.body) && statementCount(loop.body) <= kMostStatements &&
                           !mayFail(work, loop);
  return isCandidate ? Finder(work, kernel, loop).run() : std::nullopt;
}

}  // namespace ndk::middle
