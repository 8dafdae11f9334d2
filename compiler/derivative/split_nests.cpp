#include "compiler/derivative/split_nests.h"

#include <algorithm>
#include <utility>

#include "compiler/derivative/tapes.h"
#include "compiler/derivative/terms.h"
#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

class Splitter {
 public:
  Splitter(Draft& draft, Stmt& nest, Block& before, Block& after)
      : draft_(draft),
        nest_(nest),
        axes_(draft.kernel.axesFrom(nest)),
        before_(before),
        after_(after) {}

  void run() {
    for (const Stmt* axis : axes_) {
      const bool isPlain = axis == axes_.back() || axis->body.size() == 1;
      if (!isPlain || !shape_.emplace_back(mostTripsOf(*axis, axes_))) return;
      slot_.push_back(iterationOf(*axis));
    }
    written_ = arraysChangedBy(nest_.body);
    std::vector<ArrayId> arrays;
    std::ranges::copy_if(outerArraysWritten(nest_.body), std::back_inserter(arrays),
                         [&](ArrayId array) { return isScattered(array); });
    Block& item = itemOf(draft_.kernel, nest_);
    readCellsAhead(item);
    own_ = declaredIn(item);
    forEachStmt(item, [&](const Stmt& stmt) {
      if (stmt.target) assigned_.insert(stmt.target);
    });
    for (Stmt& stmt : std::exchange(item, {})) {
      Block code{std::move(stmt)};
      for (const ArrayId array : arrays) {
        if (!code.empty()) moveAdditions(code, array, item);
      }
      append(item, std::move(code));
    }
  }

 private:
  /// A loop gets the locals with no dims that it only reads as variables, which can be saved.
  void readCellsAhead(Block& item) {
    for (Stmt& loop : std::exchange(item, {})) {
      std::map<ArrayId, Expr> values;
      const std::set<ArrayId> changed = arraysWritten(loop.body);
      forEachStmt(loop.body, [&](Stmt& stmt) {
        if (loop.kind != StmtKind::For || stmt.kind != StmtKind::Load || !stmt.indices.empty() ||
            !cells_.contains(stmt.array) || changed.contains(stmt.array))
          return;
        if (!values.contains(stmt.array)) values[stmt.array] = draft_.load(elementOf(stmt), item);
        stmt = makeLet(stmt.results[0], values[stmt.array]);
      });
      if (loop.kind == StmtKind::Allocate) cells_.insert(loop.array);
      item.push_back(std::move(loop));
    }
  }

  bool isScattered(ArrayId array) const {
    if (!draft_.linearArrays.contains(array) ||
        toldBy(commonIndices(draft_, pathsTo(nest_.body, array)), axes_).size() == axes_.size())
      return false;
    if (!onlyAddsTo(nest_, array)) return areAdditionsApart(draft_, nest_, array);
    const std::vector<Term> terms = Term::allOf(draft_, nest_, array);
    return terms.empty() || std::ranges::any_of(terms, &Term::repeatsLoop);
  }

  void moveAdditions(Block& code, ArrayId array, Block& earlier) {
    if (!onlyAddsTo(code[0], array)) return;
    Block additions = code;
    Live inputs{.arrays = {array}};
    slice(draft_, additions, inputs);
    inputs.arrays.erase(array);
    const auto isWritten = [&](ArrayId input) { return written_.contains(input); };
    if (additions.empty() || std::ranges::any_of(inputs.arrays, isWritten)) return;
    std::erase_if(inputs.variables, [&](Expr variable) { return !own_.contains(variable); });
    if (!canBeGathered(additions, array, inputs.variables)) return;
    Block item;
    for (const Expr variable : inputs.variables) {
      const Expr value =
          draft_.load(draft_.element(tapeOf(variable, earlier), slot_, nest_.site), item);
      item.push_back(makeLet(variable, value));
    }
    append(item, std::move(additions));
    append(after_, nestOf(std::move(item)));
    expandStmts(code, [&](Stmt stmt, Block& out) {
      if (stmt.array != array) out.push_back(std::move(stmt));
    });
  }

  bool canBeGathered(const Block& additions, ArrayId array, const Variables& inputs) const {
    Block item;
    for (const Expr variable : inputs)
      item.push_back(makeLet(variable, draft_.context().integer(0, variable.type())));
    append(item, additions);
    return !Term::allOf(draft_, nestOf(std::move(item))[0], array).empty();
  }

  Block nestOf(Block item) const {
    Block loops;
    for (const Stmt* axis : axes_) {
      loops.push_back(
          {.kind = StmtKind::For, .results = axis->results, .operands = axis->operands});
      loops.back().site = axis->site;
    }
    return draft_.makeNest(std::move(loops), std::move(item));
  }

  ArrayId tapeOf(Expr variable, Block& out) {
    const auto [tape, isNew] = tapes_.try_emplace(variable);
    if (!isNew && !assigned_.contains(variable)) return tape->second;
    tape->second = draft_.addLocal(variable.name() + "_saved", variable.type(), shape_);
    before_.emplace_back(makeAllocate(tape->second)).isZeroed = false;
    out.push_back(makeStore(draft_.element(tape->second, slot_, nest_.site), variable));
    return tape->second;
  }

  Draft& draft_;
  Stmt& nest_;
  Loops axes_;
  Block& before_;
  Block& after_;
  std::vector<Expr> shape_;
  std::vector<Expr> slot_;
  std::set<ArrayId> written_;
  std::set<ArrayId> cells_;  ///< The item's own locals, so far.
  ExprSet own_;
  ExprSet assigned_;
  std::map<Expr, ArrayId, ById> tapes_;
};

void splitIn(Draft& draft, Block& block) {
  for (Stmt& stmt : std::exchange(block, {})) {
    Block after;
    if (draft.isNest(stmt)) {
      Splitter(draft, stmt, block, after).run();
    } else {
      splitIn(draft, stmt.body);
      splitIn(draft, stmt.otherwise);
    }
    block.push_back(std::move(stmt));
    append(block, std::move(after));
  }
}

}  // namespace

void splitNests(Draft& draft) { splitIn(draft, draft.kernel.body); }

}  // namespace ndk::derivative
