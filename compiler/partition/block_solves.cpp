#include "compiler/partition/block_solves.h"

#include <map>

#include "compiler/analysis/loops.h"
#include "compiler/ir/scalarise_locals.h"
#include "compiler/partition/solve.h"
#include "compiler/transform/forward_stores.h"
#include "compiler/transform/straighten.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// One thread has the registers for all that so many iterations load.
constexpr int kIterationsPerBlock = 12;
constexpr int kIterationsPerBlockWithRows = 8;

class Blocker {
 public:
  Blocker(Workspace& work, Partition& partition, const Solve& solve)
      : work_(work), partition_(partition), solve_(solve), index_(solve.loop->results[0]) {}

  /// The iterations after the last block are left to the loop as it was. With rows, those include
  /// the last, so that each in a block has a row after it.
  Block run() {
    Stmt rest = *solve_.loop;
    const Expr blocks = (solve_.rows ? solve_.count - 1 : solve_.count) / size_,
               block = work_.newIndex("block");
    first_ = rest.operands[0] + block * (size_ * solve_.step);
    Block body;
    for (const Solve::Sum& sum : solve_.sums) sumFarTerms(sum, body);
    runIterations(body);
    rest.operands[0] = rest.operands[0] + blocks * (size_ * solve_.step);
    work_.remark({Remark::BlockedSolve, rest.site, "", size_});
    return {makeFor(block, work_.integer(0), blocks, work_.integer(1), std::move(body)),
            std::move(rest)};
  }

 private:
  Expr indexAt(Expr place) const { return first_ + place * solve_.step; }
  Expr rowIndex() const { return solve_.rows->results[0]; }
  Expr rowsEnd() const { return solve_.rows->operands[1]; }

  /// The sums of a row are kept by its distance from the first that the block has.
  void sumFarTerms(const Solve::Sum& sum, Block& out) {
    const Expr near = first_ + sum.gap, begin = solve_.step > 0 ? sum.fixed : near;
    const Dimension place{work_.newIndex(index_.name()), work_.integer(size_)};
    const Dimension term{work_.newIndex("k"),
                         work_.algebra.canonical((near - sum.fixed) * solve_.step)};
    std::vector<Dimension> axes{place, term};
    std::vector<Expr> shape{place.extent}, indices{place.index};
    ExprMap values{{index_, indexAt(place.index)}, {sum.loop->results[0], begin + term.index}};
    if (sum.isOfRow) {
      axes.insert(axes.begin(), {work_.newIndex(rowIndex().name()), rowsEnd() - first_ - 1});
      values[rowIndex()] = first_ + 1 + axes[0].index;
      shape.insert(shape.begin(), rowsEnd() - solve_.loop->operands[0]);
      indices.insert(indices.begin(), axes[0].index);
    }
    const ArrayId far = far_[sum.loop] = partition_.addLocal(work_, "far", sum.term.type(), shape);
    Block item = sum.loop->body;
    const Element element = partition_.element(work_, far, indices);
    item.back() = makeAccumulate(element, Combine::Add, sum.term);
    out.push_back(makeAllocate(far));
    // Rows are many, so each item can make a whole sum, and nothing need be cleared first.
    if (sum.isOfRow) {
      const Expr total = work_.context.mutableVariable("far", sum.term.type());
      item.back() = makeUpdate(total, Combine::Add, sum.term);
      substitute(item, std::exchange(values, {}));
      item = {makeLet(total, work_.context.integer(0, total.type())),
              makeFor(term.index, work_.integer(0), term.extent, work_.integer(1), std::move(item)),
              makeStore(element, total)};
      item[1].site = sum.loop->site;
      out.back().isZeroed = false;
      axes.pop_back();
    }
    out.push_back(partition_.makeNest(work_, axes, partition_.copyOf(work_, item, values),
                                      sum.loop->site, {far}));
  }

  /// One thread runs the iterations, with the rows inside the block. Each later row then goes
  /// through them all by itself.
  void runIterations(Block& out) {
    const Expr later = work_.newIndex(solve_.rows ? rowIndex().name() : "row");
    Block near, far;
    for (int place = 0; place < size_; ++place) {
      Block code = withoutSums(solve_.loop->body, place);
      code = freshCopy(work_.context, code, {{index_, indexAt(work_.integer(place))}});
      const Block item = solve_.rows ? std::move(code.back().body) : Block();
      const Expr row = solve_.rows ? code.back().results[0] : Expr();
      code.resize(code.size() - (solve_.rows ? 1 : 0));
      append(near, straightened(std::move(code)));
      for (int k = place + 1; solve_.rows && k <= size_; ++k) {
        const bool isInside = k < size_;
        append(
            isInside ? near : far,
            straightened(freshCopy(work_.context, item,
                                   {{row, first_ + (isInside ? work_.integer(k) : later + k)}})));
      }
    }
    append(out, finished(std::move(near)));
    if (solve_.rows)
      out.push_back(partition_.makeNest(work_, {{later, rowsEnd() - first_ - size_}},
                                        finished(std::move(far), later), solve_.rows->site));
  }

  /// Its variables stay, since the rows may use them.
  Block straightened(Block code) {
    expandAccumulations(work_, partition_.kernel, code);
    scalariseLocals(work_.context, partition_.kernel.arrays, code);
    return code;
  }

  Block finished(Block code, Expr row = {}) {
    forwardStores(work_, code, row);
    partition_.renewSites(work_, code);
    return code;
  }

  Block withoutSums(const Block& code, int place) {
    Block out;
    for (const Stmt& stmt : code) {
      const auto sum = std::ranges::find(solve_.sums, &stmt, &Solve::Sum::loop);
      if (sum != solve_.sums.end()) {
        addTerms(*sum, place, out);
        continue;
      }
      out.push_back(stmt);
      if (&stmt == solve_.rows) out.back().body = withoutSums(stmt.body, place);
    }
    return out;
  }

  /// In the order in which they become known.
  void addTerms(const Solve::Sum& sum, int place, Block& out) {
    std::vector<Expr> indices{work_.integer(place)};
    if (sum.isOfRow) indices.insert(indices.begin(), rowIndex() - first_ - 1);
    const Expr far = work_.context.variable("far", sum.term.type());
    out.push_back(makeLoad(far, partition_.element(work_, far_.at(sum.loop), indices)));
    const Stmt& update = sum.loop->body.back();
    out.push_back(update.target ? makeUpdate(update.target, Combine::Add, far)
                                : makeAccumulate(elementOf(update), Combine::Add, far));
    for (int k = 0; k < place; ++k) {
      const Expr index = first_ + sum.gap + (solve_.step > 0 ? k : -1 - k);
      append(out, freshCopy(work_.context, sum.loop->body, {{sum.loop->results[0], index}}));
    }
  }

  Workspace& work_;
  Partition& partition_;
  const Solve& solve_;
  int size_ =
      work_.tuned("solve_block", solve_.rows ? kIterationsPerBlockWithRows : kIterationsPerBlock);
  Expr index_;
  Expr first_;                          ///< The index of the block's first iteration.
  std::map<const Stmt*, ArrayId> far_;  ///< For each sum, its terms from before the block.
};

/// A slice that starts after the outer index counts from there. Its terms then count from the
/// array's start instead, as those of a plain loop do.
Stmt withoutShifts(Workspace& work, Stmt outer) {
  if (outer.kind != StmtKind::For) return outer;
  for (Stmt& loop : outer.body) {
    if (loop.kind != StmtKind::For || !loop.operands[0].is(0) ||
        !mentions(loop.operands[1], outer.results[0]))
      continue;
    Expr shift;
    forEachStmt(loop.body, [&](const Stmt& stmt) {
      for (const Expr index : stmt.indices) {
        if (work.algebra.distance(index - loop.results[0], outer.results[0]))
          shift = work.algebra.canonical(index - loop.results[0]);
      }
    });
    if (!shift) continue;
    loop.operands = {shift, work.algebra.canonical(endOf(loop) + shift), loop.operands[2]};
    substitute(loop.body, {{loop.results[0], loop.results[0] - shift}});
    forEachStmt(loop.body, [&](Stmt& stmt) {
      for (Expr& index : stmt.indices) index = work.algebra.canonical(index);
    });
  }
  return outer;
}

void blockIn(Workspace& work, Partition& partition, Block& block) {
  Block out;
  for (Stmt& stmt : block) {
    const Stmt loop = withoutShifts(work, stmt);
    if (const std::optional<Solve> solve = findSolve(work, partition.kernel, loop)) {
      append(out, Blocker(work, partition, *solve).run());
      continue;
    }
    if (!isOverItems(work, stmt)) blockIn(work, partition, stmt.body);
    blockIn(work, partition, stmt.otherwise);
    out.push_back(std::move(stmt));
  }
  block = std::move(out);
}

}  // namespace

void blockSolves(Workspace& work, Partition& partition) {
  blockIn(work, partition, partition.kernel.body);
}

bool hasSolve(Workspace& work, const Kernel& kernel, const Block& body) {
  return std::ranges::any_of(body, [&](const Stmt& stmt) {
    return !isOverItems(work, stmt) &&
           (findSolve(work, kernel, withoutShifts(work, stmt)) ||
            hasSolve(work, kernel, stmt.body) || hasSolve(work, kernel, stmt.otherwise));
  });
}

}  // namespace ndk::middle
