#include "compiler/derivative/replay.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/derivative/checkpoints.h"
#include "compiler/derivative/final_loads.h"
#include "compiler/derivative/zeros.h"
#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

/// A state of more elements, or a loop of more iterations, is worth running in segments.
constexpr double kLargestSmallState = 64;
constexpr double kMostTripsWithoutSegments = 8;

/// True if the iterations of `loop`, an adjoint, may run in any order.
bool isOrderFree(const Draft& draft, const Stmt& loop) {
  const Live effects = linearEffectsOf(draft, loop.body);
  const ExprSet sums(effects.variables.begin(), effects.variables.end());
  return !anyStmt(loop.body, [&](const Stmt& stmt) {
    if (stmt.isAccess() && stmt.kind != StmtKind::Accumulate && effects.arrays.contains(stmt.array))
      return !areIterationsApart(draft, loop, stmt.array) || usesAny(stmt, sums);
    if (!stmt.target || !sums.contains(stmt.target)) return usesAny(stmt, sums);
    const Expr increment = incrementOf(stmt);
    return !increment || mentionsAny(increment, sums);
  });
}

class Replay {
 public:
  Replay(Draft& draft, Stmt compound, Surroundings& around, const Between& between,
         const Reverser& reverse)
      : draft_(draft),
        around_(around),
        between_(between),
        reverse_(reverse),
        stmt_(std::move(compound)),
        forward_(primalOf(draft, {stmt_})[0]),
        runsForward_(between.live.isChangedBy(forward_)) {}

  Sweeps run() {
    if (stmt_.kind == StmtKind::Scope) countTrips();
    mostTrips_ = mostTripsOf(stmt_, around_.loops);
    makeAdjoint();
    useFinalValues();
    if (carriesState() && !mostTrips_) {
      backward_ = reverseInFixedMemory(draft_, stmt_, std::move(adjoint_.body), needs_);
      return finish();
    }
    if (isWorthSegments()) {
      Stmt segments = inSegments(draft_, std::move(stmt_), mostTrips_);
      draft_.segmented.insert({segments.site, segments.body.back().site});
      return Replay(draft_, std::move(segments), around_, between_, reverse_).run();
    }
    while (recordSomeLoads()) makeAdjoint();
    if (isSequential()) reverseLoop();
    backward_.push_back(std::move(adjoint_));
    return finish();
  }

 private:
  bool isSequential() const { return stmt_.kind == StmtKind::For && !draft_.isNest(stmt_); }

  /// Makes a `For` of a loop that can end early, over the iterations that the forward sweep counts.
  void countTrips() {
    const Expr counter = draft_.defineMutable("trips", draft_.integer(0), before_);
    const auto exits = [](const Stmt& stmt) { return !exitsFrom(stmt).empty(); };
    const Expr trips = draft_.define("trips", counter, after_);
    Stmt loop = std::move(stmt_.body[0]);
    const auto test = std::ranges::find_if(loop.body, exits);
    // An iteration that ends at a test in its head has done nothing.
    const bool isInHead = test != loop.body.end() && test + 1 != loop.body.end();
    Block& body = forward_.body[0].body;
    body.insert(isInHead ? std::ranges::find_if(body, exits) + 1 : body.begin(),
                makeAssign(counter, counter + 1));
    std::erase_if(loop.body, exits);
    if (loop.kind == StmtKind::Loop)
      loop = draft_.makeLoop(draft_.newIndex("trip"), draft_.integer(0), trips,
                             std::move(loop.body), loop.site);
    loop.operands[1] = loop.operands[0] + trips * loop.operands[2];
    stmt_ = std::move(loop);
    runsForward_ = true;
  }

  void makeAdjoint() {
    adjoint_ = stmt_;
    const std::size_t depth = around_.loops.size();
    if (stmt_.isLoop())
      std::ranges::copy(draft_.kernel.axesFrom(stmt_), std::back_inserter(around_.loops));
    for (Block* block : {&itemOf(draft_.kernel, adjoint_), &adjoint_.otherwise})
      *block = reverse_(*block);
    around_.loops.resize(depth);
    Block code = isSequential() ? std::move(adjoint_.body) : Block{std::move(adjoint_)};
    needs_ = linearEffectsOf(draft_, code);
    slice(draft_, code, needs_);
    if (isSequential()) {
      adjoint_.body = std::move(code);
    } else {
      adjoint_ = code.empty() ? makeIf(draft_.context().boolean(false), {}) : std::move(code[0]);
    }
    state_ = isSequential() ? changedBy(draft_, stmt_, needs_) : Live();
    std::erase_if(state_.arrays, [&](ArrayId id) { return areIterationsApart(draft_, stmt_, id); });
    runsForward_ |= carriesState();
  }

  bool carriesState() const { return state_ != Live(); }

  /// Those of `needs` that would no longer be as they were.
  std::vector<ArrayId> unstableIn(const Live& needs) const {
    const std::set<ArrayId> own =
        runsForward_ ? changedBy(draft_, stmt_, needs).arrays : std::set<ArrayId>();
    std::vector<ArrayId> arrays;
    std::ranges::copy_if(needs.arrays, std::back_inserter(arrays), [&](ArrayId array) {
      return own.contains(array) || between_.written.contains(array);
    });
    return arrays;
  }

  /// False if other items may be writing a part of `slab`.
  bool canCopy(ArrayId array, const Slab& slab) const {
    Loops nests(around_.loops.begin() + static_cast<std::ptrdiff_t>(around_.depths.at(array)),
                around_.loops.end());
    std::erase_if(nests, [&](const Stmt* loop) { return !draft_.isNest(*loop); });
    return slab.isOwnedBy(nests);
  }

  bool prefersTapes(ArrayId array) const {
    const std::optional<double> tapes = likelySizeOfTapes(stmt_, array, around_.loops);
    if (!tapes) return false;
    const Slab slab(draft_, stmt_, array);
    const bool isCarried = state_.arrays.contains(array);
    const double copies =
        likelySizeOf(slab.shape()) * (isCarried ? likelySizeOf({&mostTrips_, 1}) : 1);
    return 2 * *tapes < copies || (slab.shape().empty() && *tapes <= 2 * copies) ||
           !canCopy(array, slab);
  }

  /// Has the adjoint read, from a copy made after the loop, what the loop never overwrites. A loop
  /// that still needs segments is left as it was, since it would then run forward once more.
  void useFinalValues() {
    const Stmt original = stmt_;
    Block allocations, copies;
    for (const ArrayId array : state_.arrays) {
      const Slab slab(draft_, original, array);
      const ExprSet loads = finalLoadsIn(draft_, original, array);
      const std::optional<double> tapes = likelySizeOfTapes(original, array, around_.loops);
      if (loads.empty() || !canCopy(array, slab) || (tapes && *tapes <= likelySizeOf(slab.shape())))
        continue;
      const Slab::Home home{slab.addLocal()};
      allocations.emplace_back(makeAllocate(home.array)).isZeroed = false;
      append(copies, slab.copy(home, {}));
      forEachStmt(stmt_.body, [&](Stmt& stmt) {
        if (stmt.kind == StmtKind::Load && loads.contains(stmt.results[0]))
          slab.redirect(stmt, home);
      });
    }
    if (copies.empty()) return;
    makeAdjoint();
    if (mostTrips_ && isWorthSegments()) {
      stmt_ = original;
      return makeAdjoint();
    }
    append(before_, std::move(allocations));
    append(after_, std::move(copies));
  }

  bool isWorthSegments() const {
    const auto isLarge = [&](ArrayId array) {
      return likelySizeOf(Slab(draft_, stmt_, array).shape()) > kLargestSmallState &&
             !prefersTapes(array);
    };
    return std::ranges::any_of(state_.arrays, isLarge) && !draft_.segmented.contains(stmt_.site) &&
           likelySizeOf({&mostTrips_, 1}) > kMostTripsWithoutSegments;
  }

  bool recordSomeLoads() {
    std::vector<ArrayId> arrays = unstableIn(needs_);
    std::erase_if(arrays, [&](ArrayId array) { return !prefersTapes(array); });
    for (const ArrayId array : arrays)
      recordLoads(draft_, array, around_.loops, stmt_, forward_, before_);
    runsForward_ |= !arrays.empty();
    return !arrays.empty();
  }

  void reverseLoop() {
    const bool keepsOrder = isOrderFree(draft_, adjoint_);
    if (carriesState()) {
      for (const ArrayId array : state_.arrays) requireCopy(array);
      const Checkpoints checkpoints(draft_, stmt_, state_, mostTrips_, before_);
      const Block saves = checkpoints.save(iterationOf(stmt_));
      forward_.body.insert(forward_.body.begin(), saves.begin(), saves.end());
      checkpoints.runFrom(iterationOf(stmt_), adjoint_.body);
    }
    // What an iteration assigns before it reads becomes its own.
    for (const Expr target : assignedBy(adjoint_)) {
      if (!draft_.linearVariables.contains(target))
        useCopy(target, draft_.context().integer(0, target.type()), adjoint_.body);
    }
    const std::vector<Expr> range = adjoint_.operands;
    if (!keepsOrder) adjoint_.operands = {range[1] - range[2], range[0] - range[2], -range[2]};
  }

  void useCopy(Expr variable, Expr value, Block& code) const {
    const Expr copy = draft_.context().mutableVariable(variable.name(), variable.type());
    substitute(code, {{variable, copy}});
    code.insert(code.begin(), makeLet(copy, value));
  }

  Slab requireCopy(ArrayId array) const {
    Slab slab(draft_, stmt_, array);
    if (canCopy(array, slab)) return slab;
    throw Refusal{
        draft_.rangeOf(stmt_),
        fmt::format("the derivative of this loop needs elements of `{}` that are overwritten, but "
                    "data decides how many, and other items share that array",
                    draft_[array].name),
        "keep such values in local variables, or write the new ones to another array"};
  }

  /// Copies, before the forward sweep, what the backward one still takes from outside.
  Sweeps finish() {
    Live needs = linearEffectsOf(draft_, backward_);
    slice(draft_, backward_, needs);
    Block copies;
    for (const ArrayId array : unstableIn(needs)) {
      const Slab slab = requireCopy(array);
      const Slab::Home home{slab.addLocal()};
      copies.emplace_back(makeAllocate(home.array)).isZeroed = false;
      append(copies, slab.copy(home, {}));
      slab.redirect(backward_, home);
    }
    for (const Expr variable : needs.variables) {
      if (variable.isMutable() && !draft_.linearVariables.contains(variable))
        useCopy(variable, draft_.freeze(variable, copies), backward_);
    }
    append(copies, std::move(before_));
    copies.push_back(std::move(forward_));
    append(copies, std::move(after_));
    return {std::move(copies), std::move(backward_)};
  }

  Draft& draft_;
  Surroundings& around_;
  const Between& between_;
  const Reverser& reverse_;
  Stmt stmt_;  ///< What the adjoint replays.
  Block before_;
  Stmt forward_;
  Block after_;
  bool runsForward_;
  Expr mostTrips_;
  Stmt adjoint_;
  Live needs_;  ///< By the adjoint, or by one iteration of it.
  Live state_;  ///< Those of them that an earlier iteration may have changed.
  Block backward_;
};

}  // namespace

Sweeps sweepsOf(Draft& draft, Stmt compound, Surroundings& around, const Between& between,
                const Reverser& reverse) {
  return Replay(draft, std::move(compound), around, between, reverse).run();
}

}  // namespace ndk::derivative
