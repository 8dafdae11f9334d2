#include "compiler/derivative/gather.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "compiler/derivative/terms.h"
#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

/// Each term repeats code, so there may be only so many.
constexpr std::size_t kMostTerms = 128;

std::vector<bool> varyingDimsOf(const Term& term) {
  std::vector<bool> dims;
  for (const Stmt* loop : term.solvedLoops()) dims.push_back(loop != nullptr);
  return dims;
}

/// Terms that one loop gathers, before the last of their statements.
struct Group {
  std::vector<Term> terms;
  std::vector<std::size_t> statements;  ///< From the last to the first.
  std::vector<std::size_t> singles;     ///< Additions to one element, which those loops pass.
};

class Gatherer {
 public:
  explicit Gatherer(Draft& draft) : draft_(draft) {}

  /// Other items may be reading or storing elements of the arrays in `shared`.
  void run(Block& block, const std::set<ArrayId>& shared) {
    for (const ArrayId array : arraysWritten(block)) {
      if (!draft_.linearArrays.contains(array) || shared.contains(array)) continue;
      for (std::size_t end = block.size(); end > 0; --end) {
        Group group = groupEndingAt(block, end - 1, array);
        if (!group.terms.empty()) findSingles(group, block, array);
        if (!isWorthGathering(group)) continue;
        apply(group, block, array);
        end = group.statements.back() + 1;
      }
    }
    for (Stmt& stmt : block) descend(stmt, shared);
  }

 private:
  void descend(Stmt& stmt, std::set<ArrayId> shared) {
    const std::size_t depth = around_.size();
    if (stmt.kind == StmtKind::For)
      std::ranges::copy(draft_.kernel.axesFrom(stmt), std::back_inserter(around_));
    const std::span axes = std::span(around_).subspan(depth);
    for (const ArrayId array :
         draft_.isNest(stmt) ? outerArraysWritten(stmt.body) : std::set<ArrayId>()) {
      if (!onlyAddsTo(stmt, array) &&
          toldBy(commonIndices(draft_, pathsTo(stmt.body, array)), axes).size() < axes.size())
        shared.insert(array);
    }
    run(itemOf(draft_.kernel, stmt), shared);
    run(stmt.otherwise, shared);
    around_.resize(depth);
  }

  Group groupEndingAt(const Block& block, std::size_t last, ArrayId array) const {
    Group group;
    for (std::size_t k = last + 1; k-- > 0 && onlyAddsTo(block[k], array);) {
      std::vector<Term> terms;
      if (block[k].kind == StmtKind::For) terms = Term::allOf(draft_, block[k], array);
      if (terms.empty() && k == last) break;
      if (terms.empty()) continue;
      const std::vector<bool> dims = varyingDimsOf(group.terms.empty() ? terms[0] : group.terms[0]);
      const auto fits = [&](const Term& term) {
        const auto changes = [&](const Stmt& stmt) { return term.inputs().isChangedBy(stmt); };
        return varyingDimsOf(term) == dims && std::none_of(&block[k], &block[last], changes);
      };
      if (!std::ranges::all_of(terms, fits) || group.terms.size() + terms.size() > kMostTerms)
        break;
      group.terms.insert(group.terms.begin(), terms.begin(), terms.end());
      group.statements.push_back(k);
    }
    return group;
  }

  /// Takes in earlier additions to single elements, for which the array would need clearing first.
  void findSingles(Group& group, const Block& block, ArrayId array) const {
    constexpr std::size_t kMostSingles = 4;
    const std::vector<Expr> fixed = group.terms[0].fixedIndices();
    for (std::size_t dim = 0; dim < fixed.size(); ++dim) {
      const Stmt* loop = fixed[dim] ? nullptr : commonLoopOf(group, dim);
      if (loop != nullptr && !isWhole(*loop, draft_[array].shape[dim])) return;
    }
    for (std::size_t k = group.statements[0]; k-- > 0 && onlyAddsTo(block[k], array);) {
      const Stmt& stmt = block[k];
      const auto agrees = [](Expr index, Expr wanted) {
        return !index.isMutable() && (!wanted || index == wanted);
      };
      if (stmt.array == array && !draft_[stmt.site].modes && !stmt.operands[0].isMutable() &&
          std::ranges::equal(stmt.indices, fixed, agrees) && group.singles.size() < kMostSingles)
        group.singles.push_back(k);
    }
  }

  static bool isWhole(const Stmt& loop, Expr extent) {
    return loop.operands[0].is(0) && loop.operands[1] == extent && loop.operands[2].is(1);
  }

  /// The loop whose range all the terms have in `dim`, if there is one.
  static const Stmt* commonLoopOf(const Group& group, std::size_t dim) {
    const Stmt* first = group.terms[0].solvedLoops()[dim];
    const auto agrees = [&](const Term& term) {
      return term.isBare(dim) && term.solvedLoops()[dim]->operands == first->operands;
    };
    return std::ranges::all_of(group.terms, agrees) ? first : nullptr;
  }

  static bool isWorthGathering(const Group& group) {
    if (group.terms.empty() ||
        (group.terms.size() + group.singles.size() == 1 && group.terms[0].isFastAsItIs()))
      return false;
    const std::vector<bool> dims = varyingDimsOf(group.terms[0]);
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      const auto isFixed = [&](const Term& term) { return term.hasFixedReach(dim); };
      if (dims[dim] && commonLoopOf(group, dim) == nullptr &&
          !std::ranges::all_of(group.terms, isFixed))
        return false;
    }
    return true;
  }

  void apply(const Group& group, Block& block, ArrayId array) {
    Block singles;
    for (const std::size_t k : group.singles)
      singles.push_back(std::exchange(block[k], makeIf(draft_.context().boolean(false), {})));
    Block code;
    for (const Term& term : group.terms) append(code, term.offsetChecks());
    append(code, gatherLoops(group, singles, array));
    draft_.renameVariables(code);
    for (const std::size_t k : group.statements) {
      expandStmts(block[k].body, [&](Stmt stmt, Block& out) {
        if (stmt.array != array) return out.push_back(std::move(stmt));
        const auto own =
            std::ranges::find_if(group.terms, [&](const Term& term) { return term.has(stmt); });
        const Expr isLeftOver = own->isLeftOver(stmt);
        if (!isLeftOver.is(0)) out.push_back(makeIf(isLeftOver, {std::move(stmt)}));
      });
    }
    block.insert(block.begin() + static_cast<std::ptrdiff_t>(group.statements[0]), code.begin(),
                 code.end());
  }

  Block gatherLoops(const Group& group, const Block& singles, ArrayId array) {
    const std::vector<const Stmt*> models = group.terms[0].solvedLoops();
    std::vector<Expr> place(models.size());
    std::vector<bool> isInRange(models.size());
    Block loops;
    for (std::size_t dim = 0; dim < models.size(); ++dim) {
      if (models[dim] == nullptr) continue;
      place[dim] = draft_.newIndex(models[dim]->results[0].name());
      Stmt& loop = loops.emplace_back(draft_.makeLoop(
          place[dim], draft_.integer(0), draft_[array].shape[dim], {}, models[dim]->site));
      draft_[loop.site].isImplied = draft_[models[dim]->site].isImplied;
      isInRange[dim] = commonLoopOf(group, dim) != nullptr;
      if (isInRange[dim]) loop.operands = models[dim]->operands;
    }
    Block item = gatherItem(group, singles, array, place, isInRange, loops[0].site);
    const auto isNest = [&](const Stmt* loop) { return loop != nullptr && draft_.isNest(*loop); };
    if (std::ranges::any_of(models, isNest) || std::ranges::none_of(around_, isNest))
      return draft_.makeNest(std::move(loops), std::move(item));
    for (; !loops.empty(); loops.pop_back()) {
      loops.back().body = std::exchange(item, {});
      item.push_back(std::move(loops.back()));
    }
    return item;
  }

  Block gatherItem(const Group& group, const Block& singles, ArrayId array,
                   const std::vector<Expr>& place, const std::vector<bool>& isInRange,
                   SiteId site) {
    Block item, sums, stores;
    std::vector<std::pair<std::vector<Expr>, Expr>> totals;
    const auto totalFor = [&](const std::vector<Expr>& fixed) {
      for (const auto& [indices, total] : totals) {
        if (indices == fixed) return total;
      }
      const Expr total =
          draft_.defineMutable("total", draft_.context().integer(0, draft_[array].type), item);
      Element element = draft_.element(array, place, site);
      Expr exists = draft_.context().boolean(true);
      for (std::size_t dim = 0; dim < fixed.size(); ++dim) {
        if (fixed[dim]) element.indices[dim] = fixed[dim];
        if (fixed[dim] || isInRange[dim])
          exists = exists & isElement(element.indices[dim], draft_[array].shape[dim], group, dim);
      }
      stores.push_back(makeAccumulate(std::move(element), Combine::Add, total));
      if (!exists.is(1)) stores.back() = makeIf(exists, {stores.back()});
      return totals.emplace_back(fixed, total).second;
    };
    for (const Term& term : group.terms) append(sums, term.gather(place, isInRange, totalFor));
    for (const Stmt& single : singles) {
      const Expr total = totalFor(group.terms[0].fixedIndices());
      Expr isHere = draft_.context().boolean(true);
      for (std::size_t dim = 0; dim < place.size(); ++dim) {
        if (place[dim]) isHere = isHere & eq(place[dim], single.indices[dim]);
      }
      sums.push_back(makeAssign(total, total + select(isHere, single.operands[0],
                                                      draft_.context().integer(0, total.type()))));
    }
    append(item, std::move(sums));
    append(item, std::move(stores));
    return item;
  }

  /// A term may have been under a condition that kept it in range.
  Expr isElement(Expr index, Expr extent, const Group& group, std::size_t dim) const {
    const Stmt* loop = group.terms[0].solvedLoops()[dim];
    for (const Stmt* outer : around_) {
      if (outer->results[0] == index) loop = outer;
    }
    return loop != nullptr && isWhole(*loop, extent) ? draft_.context().boolean(true)
                                                     : isInside(index, extent);
  }

  Draft& draft_;
  std::vector<const Stmt*> around_;
};

}  // namespace

void gatherAdditions(Draft& draft) { Gatherer(draft).run(draft.kernel.body, {}); }

}  // namespace ndk::derivative
