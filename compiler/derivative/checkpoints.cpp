#include "compiler/derivative/checkpoints.h"

#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

/// A power of two. Up to a few hundred iterations are then computed twice more, and a million some
/// eight times.
constexpr int kFixedSlots = 32;

/// The power of two that is nearest to the square root of `count`, up to 2^15. Proofs do not look
/// into a shift, whereas each choice or term that they saw would double their work.
Expr squareRootOf(Expr count) {
  constexpr int kMostBits = 15;
  Context& context = count.context();
  Expr bits = context.integer(0, Type::Int32);
  for (int k = 0; k < kMostBits; ++k)
    bits = bits + convert(lt(std::int64_t{2} << (2 * k), count), Type::Int32);
  const Expr power = binary(Op::Shl, context.integer(1, Type::Int32), bits & kMostBits);
  return convert(convert(power - 1, Type::UInt16), Type::Int64) + 1;
}

/// How far to go before the next checkpoint, on the way to an iteration `left` ahead.
Expr strideFor(Expr left, Expr freeSlots) {
  const Expr inTwoSweeps = le(left, freeSlots * freeSlots / 2);
  const Expr far = select(inTwoSweeps, 2 * left / freeSlots, (left + 1) / 2);
  return select(le(left, freeSlots), left.context().integer(1),
                select(eq(freeSlots, 0), left, far));
}

class FixedMemory {
 public:
  FixedMemory(Draft& draft, const Stmt& loop, Block step, const Live& state)
      : draft_(draft),
        loop_(loop),
        step_(std::move(step)),
        checkpoints_(draft, loop, state, draft.integer(kFixedSlots), code_),
        iterations_(draft.addLocal("saved_at", Type::Int64, {draft.integer(kFixedSlots)})) {}

  Block run(Block adjoint) {
    code_.emplace_back(makeAllocate(iterations_)).isZeroed = false;
    top_ = draft_.defineMutable("top", draft_.integer(0), code_);
    save(draft_.integer(0), code_);
    const Expr goal = draft_.newIndex("goal");
    Block body;
    const Expr isPast = lt(goal, draft_.load(iterationAt(slot(body)), body));
    body.push_back(makeAssign(top_, top_ - convert(isPast, Type::Int64)));
    append(body, checkpoints_.restore(slot(body)));
    advance(draft_.defineMutable("reached", draft_.load(iterationAt(slot(body)), body), body), goal,
            body);
    append(body, inIteration(goal, std::move(adjoint)));
    code_.push_back(
        draft_.makeLoop(goal, tripsOf(loop_) - 1, draft_.integer(-1), std::move(body), loop_.site));
    code_.back().operands[2] = draft_.integer(-1);
    return std::move(code_);
  }

 private:
  /// The mask changes nothing, but proves the index in range.
  Expr slot(Block& out) const { return draft_.freeze(top_, out) & (kFixedSlots - 1); }
  Element iterationAt(Expr slot) const { return draft_.element(iterations_, {slot}, loop_.site); }

  void save(Expr iteration, Block& out) const {
    const Expr at = slot(out);
    out.push_back(makeStore(iterationAt(at), iteration));
    append(out, checkpoints_.save(at));
  }

  Block inIteration(Expr iteration, Block code) const {
    substitute(code, {{loop_.results[0], loop_.operands[0] + iteration * loop_.operands[2]}});
    return code;
  }

  void advance(Expr reached, Expr goal, Block& out) const {
    const int label = draft_.context().freshLabel();
    Block body, push{makeAssign(top_, top_ + 1)};
    const Expr from = draft_.freeze(reached, body), freeSlots = kFixedSlots - 1 - slot(body);
    body.push_back(makeIf(le(goal, from), {makeExit(label)}));
    const Expr to = min(from + strideFor(goal - from, freeSlots), goal),
               index = draft_.newIndex("again");
    body.push_back(draft_.makeLoop(index, from, to, inIteration(index, step_), loop_.site));
    body.push_back(makeAssign(reached, to));
    save(to, push);
    body.push_back(makeIf(eq(to, goal), {makeExit(label)}));
    append(body, std::move(push));
    out.push_back(makeScope(label, {makeLoop(std::move(body))}));
    out.back().body[0].site = draft_.siteAt(loop_.site);
  }

  Draft& draft_;
  const Stmt& loop_;
  Block step_;
  Block code_;
  Checkpoints checkpoints_;
  ArrayId iterations_;  ///< Those that the checkpoints were made before.
  Expr top_;
};

}  // namespace

Checkpoints::Checkpoints(Draft& draft, const Stmt& loop, const Live& state, Expr slots,
                         Block& allocations)
    : draft_(draft), place_(loop.site) {
  const auto allocate = [&](ArrayId array) {
    allocations.emplace_back(makeAllocate(array)).isZeroed = false;
    return array;
  };
  for (const Expr variable : state.variables) {
    variables_.emplace_back(
        variable, allocate(draft.addLocal(variable.name() + "_saved", variable.type(), {slots})));
  }
  for (const ArrayId array : state.arrays) {
    const Slab slab(draft, loop, array);
    arrays_.push_back({array, slab, allocate(slab.addLocal(slots))});
  }
}

Block Checkpoints::save(Expr slot) const {
  Block code;
  for (const auto& [variable, copies] : variables_)
    code.push_back(makeStore(draft_.element(copies, {slot}, place_), variable));
  for (const Saved& saved : arrays_) append(code, saved.slab.copy({saved.copies, {slot}}, {}));
  return code;
}

Block Checkpoints::restore(Expr slot) const {
  Block code;
  for (const auto& [variable, copies] : variables_)
    code.push_back(makeAssign(variable, draft_.load(draft_.element(copies, {slot}, place_), code)));
  for (const Saved& saved : arrays_) append(code, saved.slab.copy({}, {saved.copies, {slot}}));
  return code;
}

void Checkpoints::runFrom(Expr slot, Block& code) const {
  Block start;
  ExprMap locals;
  for (const auto& [variable, copies] : variables_) {
    const Expr value = draft_.load(draft_.element(copies, {slot}, place_), start);
    locals[variable] = draft_.defineMutable(variable.name(), value, start);
  }
  substitute(code, locals);
  const std::set<ArrayId> written = arraysWritten(code);
  for (const Saved& saved : arrays_) {
    Slab::Home home{saved.copies, {slot}};
    if (written.contains(saved.original)) {
      const Slab::Home local{saved.slab.addLocal()};
      start.emplace_back(makeAllocate(local.array)).isZeroed = false;
      append(start, saved.slab.copy(local, home));
      home = local;
    }
    saved.slab.redirect(code, home);
  }
  code.insert(code.begin(), start.begin(), start.end());
}

Stmt inSegments(Draft& draft, Stmt loop, Expr mostTrips) {
  const Expr length = squareRootOf(mostTrips), trips = max(tripsOf(loop), 0),
             zero = draft.integer(0);
  const Expr segment = draft.newIndex("segment"), index = draft.newIndex(loop.results[0].name());
  const Expr first = segment * length;
  substitute(loop.body, {{loop.results[0], loop.operands[0] + (first + index) * loop.operands[2]}});
  Block body{
      draft.makeLoop(index, zero, min(length, trips - first), std::move(loop.body), loop.site)};
  return draft.makeLoop(segment, zero, floorDiv(mostTrips - 1, length) + 1, std::move(body),
                        loop.site);
}

Block reverseInFixedMemory(Draft& draft, const Stmt& loop, Block adjoint, Live needs) {
  Block again = primalOf(draft, {loop});
  needs.variables.erase(loop.results[0]);
  slice(draft, again, needs);
  return FixedMemory(draft, loop, std::move(again.at(0).body), changedBy(draft, loop, needs))
      .run(std::move(adjoint));
}

Live changedBy(const Draft& draft, const Stmt& stmt, const Live& live) {
  Live changed;
  for (const Expr target : assignedBy(stmt)) {
    if (live.variables.contains(target) && !draft.linearVariables.contains(target))
      changed.variables.insert(target);
  }
  for (const ArrayId array : outerArraysWritten({stmt})) {
    if (live.arrays.contains(array) && !draft.linearArrays.contains(array))
      changed.arrays.insert(array);
  }
  return changed;
}

}  // namespace ndk::derivative
