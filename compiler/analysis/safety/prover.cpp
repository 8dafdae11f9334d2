#include "compiler/analysis/safety/prover.h"

#include <algorithm>

namespace ndk::safety {
namespace {

using ir::Expr;
using ir::Op;

constexpr int kStepsPerProof = 600;
constexpr int kMaxOpenProofs = 64;
constexpr std::size_t kMaxFactsPerAtom = 24;
constexpr int kConsequenceDepth = 3;

Wide leadingCoefficient(const Polynomial& polynomial) { return polynomial.terms()[0].coefficient; }

/// If this is not negative and the weights are not either, `fact` implies `goal`.
Polynomial remainderOf(const Polynomial& goal, const Polynomial& goalWeight, const Polynomial& fact,
                       const Polynomial& factWeight) {
  if (goalWeight == Polynomial(1)) return goal - factWeight * fact;
  return goalWeight * (goal + 1) - factWeight * fact - 1;
}

}  // namespace

Prover::Prover(Shared& shared, Rigour rigour)
    : shared_(shared), rigour_(rigour), proviso_(shared.host.context().boolean(true)) {}

Prover::Prover(const Prover* parent)
    : shared_(parent->shared_),
      parent_(parent),
      rigour_(parent->rigour_),
      proviso_(parent->proviso_) {}

std::vector<const Polynomial*> Prover::recordedAbout(Expr atom) const {
  std::vector<const Polynomial*> facts;
  for (const Prover* at = this; at != nullptr; at = at->parent_) {
    const auto found = at->factsByTop_.find(atom);
    if (found == at->factsByTop_.end()) continue;
    facts.insert(facts.end(), found->second.rbegin(), found->second.rend());
  }
  return facts;
}

std::vector<const Polynomial*> Prover::factsAbout(Expr atom) {
  define(atom);
  return recordedAbout(atom);
}

bool Prover::record(const Polynomial& fact) {
  if (!fact.top()) return false;
  const Polynomial tight = fact.tightened();
  const auto known = recordedAbout(tight.top());
  const auto implies = [&](const Polynomial* other) {
    return (tight - *other).constant().value_or(-1) >= 0;
  };
  if (known.size() >= kMaxFactsPerAtom || std::ranges::any_of(known, implies)) return false;
  factsByTop_[tight.top()].push_back(&facts_.emplace_back(tight));
  return true;
}

void Prover::assume(const Polynomial& fact) {
  for (const auto& term : fact.terms()) {
    assumedAtoms_.insert(term.monomial.atoms().begin(), term.monomial.atoms().end());
  }
  assumeWithConsequences(fact, kConsequenceDepth);
}

/// A proof meets each atom once, so what two bounds of it say of lower atoms is recorded now.
void Prover::assumeWithConsequences(const Polynomial& fact, int depth) {
  const Expr top = fact.top();
  if (!top) return;
  const auto others = factsAbout(top);
  if (!record(fact) || depth == 0 || --shared_.stepsLeft < 0) return;

  const auto factors = fact.terms()[0].monomial.atoms();
  if (fact.terms().size() == 2 && factors.size() > 1 && leadingCoefficient(fact) > 0 &&
      fact.constantTerm() < 0) {
    for (const Expr factor : factors) {
      if (proves(Polynomial(factor))) assumeWithConsequences(Polynomial(factor) - 1, depth - 1);
    }
  }
  const Wide weight = fact.factorOf(top).constant().value_or(0);
  if (weight == 0) return;
  if (weight < 0 && rangeOfKind(top).least == 0) {
    assumeWithConsequences(fact.without(top), depth - 1);
  }
  for (const Polynomial* other : others) {
    const Wide otherWeight = other->factorOf(top).constant().value_or(0);
    if (otherWeight == 0 || (weight < 0) == (otherWeight < 0)) continue;
    assumeWithConsequences(fact * magnitude(otherWeight) + *other * magnitude(weight), depth - 1);
  }
}

bool Prover::proves(const Polynomial& goal) { return isTrue(search(goal, false)); }

Expr Prover::sufficient(const Polynomial& goal) {
  return proves(goal) ? host().context().boolean(true) : search(goal, true);
}

Expr Prover::search(const Polynomial& goal, bool mayLeaveCondition) {
  if (!goal.isValid()) return {};
  if (!goal.top()) return goal.constantTerm() >= 0 ? host().context().boolean(true) : Expr();
  if (shared_.openProofs == 0) shared_.stepsLeftInProof = kStepsPerProof;
  if (--shared_.stepsLeftInProof < 0 || --shared_.stepsLeft < 0) return {};
  if (shared_.openProofs >= kMaxOpenProofs) return {};

  const Polynomial tight = goal.tightened();
  ++shared_.openProofs;
  const bool isFinal = mayLeaveCondition && tight.isLaunchInvariant() && host().exact(tight);
  const Expr result = isFinal ? conditionOnSizes(tight) : eliminateTop(tight, mayLeaveCondition);
  --shared_.openProofs;
  return result;
}

Expr Prover::conditionOnSizes(const Polynomial& goal) {
  if (proves(goal)) return host().context().boolean(true);
  // A condition that asks for a size of billions comes from a type's range, and helps nobody.
  if (goal.constantTerm() <= -maxOf(DType::Int32) || proves(-goal - 1)) return {};
  return host().isNonNegative(goal);
}

Expr Prover::eliminateTop(const Polynomial& goal, bool mayLeaveCondition) {
  const Expr top = goal.top();
  Expr result;
  for (const Polynomial* fact : factsAbout(top)) {
    result = either(result, eliminateWith(goal, *fact, mayLeaveCondition));
    if (isTrue(result)) return result;
  }
  result = either(result, splitCases(goal, mayLeaveCondition));
  if (result) return result;
  const Range range = rangeOfKind(top);
  result = eliminateWith(goal, Polynomial(top) - range.least, mayLeaveCondition);
  if (isTrue(result)) return result;
  return either(result, eliminateWith(goal, range.greatest - Polynomial(top), mayLeaveCondition));
}

Expr Prover::eliminateWith(const Polynomial& goal, const Polynomial& fact, bool mayLeaveCondition) {
  const Expr top = goal.top();
  const Polynomial inGoal = goal.factorOf(top), inFact = fact.factorOf(top);
  const Wide sign = leadingCoefficient(fact) > 0 ? 1 : -1;
  if (!inFact.constant() && goal.terms()[0].monomial == fact.terms()[0].monomial) {
    const Wide weight = sign * leadingCoefficient(goal);
    if (weight < 0) return {};
    return search(remainderOf(goal, sign * leadingCoefficient(fact), fact, weight),
                  mayLeaveCondition);
  }
  if (inFact.mentions(top)) return {};
  const Polynomial factWeight = sign * inGoal, goalWeight = sign * inFact;
  const Expr hasSign = search(factWeight, mayLeaveCondition);
  if (!hasSign || !proves(goalWeight)) return {};
  return both(hasSign, search(remainderOf(goal, goalWeight, fact, factWeight), mayLeaveCondition));
}

/// `min`, `max` and `?:` equal one of two operands.
Expr Prover::splitCases(const Polynomial& goal, bool mayLeaveCondition) {
  const Expr top = goal.top();
  const bool selects = top.op() == Op::Select;
  if (!selects && top.op() != Op::Min && top.op() != Op::Max) return {};
  Expr result = host().context().boolean(true);
  for (const std::size_t side : {0, 1}) {
    Prover inCase(this);
    if (selects) inCase.assume(top[0], side == 0);
    const Polynomial chosen = inCase.value(top[selects ? side + 1 : side]);
    result = both(result, inCase.search(goal.substituted(top, chosen), mayLeaveCondition));
    if (!result) return {};
    if (inCase.proviso_ != proviso_) proviso_ = inCase.proviso_;
  }
  return result;
}

}  // namespace ndk::safety
