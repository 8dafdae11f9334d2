#include "compiler/partition/pair_sums.h"

#include "compiler/analysis/loops.h"
#include "compiler/plan/matrix_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A loop over items, each of which has one loop that does nothing but add up terms.
struct MatrixSum {
  Stmt* items = nullptr;  ///< Its index is the one that the sum keeps apart.
  Stmt* terms = nullptr;  ///< The loop that is summed over. Either lies directly in the other.
  Stmt* inner = nullptr;  ///< Whichever of the two does.
  Expr term;

  Stmt& update() const { return inner->body.back(); }
};

bool startsAtZero(const Stmt& loop) {
  return loop.kind == StmtKind::For && loop.operands[0].is(0) && loop.operands[2].is(1) &&
         isSizeExpr(loop.operands[1]) && !loop.body.empty();
}

/// The terms may use nothing that the nest writes, nor a value from around their loop.
std::optional<MatrixSum> asMatrixSum(const Workspace& work, const Kernel& kernel, Stmt& outer) {
  const auto inner = std::ranges::find(outer.body, StmtKind::For, &Stmt::kind);
  if (!startsAtZero(outer) || inner == outer.body.end() || !startsAtZero(*inner) ||
      !isOverItems(work, outer) || mayFail(work, outer) || kernel.attributesAt(inner->site).strict)
    return std::nullopt;
  MatrixSum sum{&outer, &*inner, &*inner, termOf(inner->body)};
  const Stmt& update = sum.update();
  if (update.isAccess() && update.indices == inner->results && outer.body.size() == 1)
    std::swap(sum.items, sum.terms);
  // Nothing but the update may be one at which items contend.
  const auto contends = [&](const Stmt& stmt) {
    return stmt.isAccess() && &stmt != &update && work.facts[stmt.site].contendsInNest;
  };
  const bool isItemsOwn =
      update.target ||
      (update.indices == sum.items->results && kernel.modesOf(update)[0] == Boundary::None) ||
      (update.indices.empty() && !outerArraysWritten(outer.body).contains(update.array));
  const bool isKept =
      isItemsOwn && !anyStmt(outer.body, contends) && !jumpsOut(outer) &&
      std::ranges::count_if(outer.body, [](const Stmt& stmt) { return hasLoop({stmt}); }) == 1;
  const std::set<ArrayId> written = arraysChangedBy(outer.body);
  const ExprSet around = declaredIn({outer.body.begin(), inner});
  const auto isPlain = [&](const Stmt& stmt) {
    return (stmt.kind == StmtKind::Let ||
            (stmt.kind == StmtKind::Load && !written.contains(stmt.array))) &&
           !usesAny(stmt, around);
  };
  if (!sum.term || !isKept || mentionsAny(sum.term, around) ||
      !std::all_of(inner->body.begin(), inner->body.end() - 1, isPlain) ||
      sum.term.type() != (update.target ? update.target.type() : kernel[update.array].type) ||
      sizeOf(sum.term.type()) < 4)
    return std::nullopt;
  return sum;
}

/// True if the two load one element of a matrix, with their loops in opposite roles.
bool shareMatrix(const MatrixSum& a, const MatrixSum& b) {
  const auto extentOf = [](const Stmt* loop) { return endOf(*loop); };
  if (extentOf(a.items) != extentOf(b.terms) || extentOf(a.terms) != extentOf(b.items))
    return false;
  const ExprMap asInFirst{{b.items->results[0], a.terms->results[0]},
                          {b.terms->results[0], a.items->results[0]}};
  Block second = b.inner->body;
  substitute(second, asInFirst);
  return std::ranges::any_of(a.inner->body, [&](const Stmt& load) {
    const auto isSame = [&](const Stmt& other) {
      return other.kind == StmtKind::Load && other.array == load.array &&
             other.indices == load.indices;
    };
    return mentionsAny(load.indices, {a.items->results[0]}) &&
           mentionsAny(load.indices, {a.terms->results[0]}) && std::ranges::any_of(second, isSame);
  });
}

class Pairer {
 public:
  Pairer(Workspace& work, Partition& partition) : work_(work), partition_(partition) {}

  void run(Block& block) {
    Block out;
    for (Stmt& stmt : block) {
      if (!isOverItems(work_, stmt)) run(stmt.body);
      run(stmt.otherwise);
      out.push_back(std::move(stmt));
      pairLast(out);
    }
    block = std::move(out);
  }

 private:
  /// Only allocations may stand between the two, and they are moved ahead.
  void pairLast(Block& out) {
    const auto before = std::find_if(out.rbegin() + 1, out.rend(), [](const Stmt& stmt) {
      return stmt.kind != StmtKind::Allocate;
    });
    if (before == out.rend()) return;
    const std::optional<MatrixSum> a = asMatrixSum(work_, partition_.kernel, *before),
                                   b = asMatrixSum(work_, partition_.kernel, out.back());
    if (!a || !b || !shareMatrix(*a, *b) || !arraysBetween(*before, out.back()).empty() ||
        !isWorthOnePass(work_, endOf(*a->items), endOf(*a->terms)) ||
        !work_.assume.require(lt(0, endOf(*a->items)) & lt(0, endOf(*a->terms))))
      return;
    const std::vector<Dimension> axes{{work_.newIndex("i"), endOf(*a->items)},
                                      {work_.newIndex("j"), endOf(*a->terms)}};
    const SiteId place = before->site;
    work_.remark({Remark::SumsShareRead, place});
    Block ahead(before.base(), out.end() - 1), item;
    const std::set<ArrayId> totals{takeOut(*a, *before, axes[0], axes[1], ahead, item),
                                   takeOut(*b, out.back(), axes[1], axes[0], ahead, item)};
    ahead.push_back(partition_.makeNest(work_, axes, std::move(item), place, totals));
    const auto first = out.erase(before.base(), out.end() - 1) - 1;
    out.insert(first, ahead.begin(), ahead.end());
  }

  /// Adds the sum to `item`, and leaves `nest` only its result to add. Gives the array of those.
  ArrayId takeOut(const MatrixSum& sum, Stmt& nest, const Dimension& kept, const Dimension& summed,
                  Block& ahead, Block& item) {
    const Expr index = sum.items->results[0],
               total = work_.context.variable("total", sum.term.type());
    const ArrayId totals = partition_.addLocal(work_, "total", total.type(), {kept.extent});
    ahead.push_back(makeAllocate(totals));
    Stmt update = std::exchange(
        sum.update(),
        makeAccumulate(partition_.element(work_, totals, {index}), Combine::Add, sum.term));
    append(item, freshCopy(work_.context, sum.inner->body,
                           {{index, kept.index}, {sum.terms->results[0], summed.index}}));
    if (update.isAccess()) work_.facts[update.site].contendsInNest = false;
    update.operands = {update.target ? update.target + total : total};
    Block rest{makeLoad(total, partition_.element(work_, totals, {index})), std::move(update)};
    if (sum.items == &nest) {
      const auto place = nest.body.erase(nest.body.begin() + (sum.inner - nest.body.data()));
      nest.body.insert(place, rest.begin(), rest.end());
      rest = std::move(nest.body);
    }
    nest = partition_.makeNest(work_, {{index, kept.extent}}, std::move(rest), nest.site);
    return totals;
  }

  Workspace& work_;
  Partition& partition_;
};

}  // namespace

void pairSums(Workspace& work, Partition& partition) {
  Pairer(work, partition).run(partition.kernel.body);
}

}  // namespace ndk::middle
