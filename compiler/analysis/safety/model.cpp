#include "compiler/analysis/safety/model.h"

#include <algorithm>

namespace ndk::safety {
namespace {

using ir::Expr;
using ir::Op;

constexpr std::size_t kMaxCarried = 12;

Induction assumeRange(Prover& prover, const Loop& loop) {
  const Polynomial index(loop.index), begin = prover.value(loop.begin);
  const Polynomial end = prover.value(loop.end), step = prover.value(loop.step);
  for (const Wide sign : {1, -1}) {
    // A loop whose step is 0 does not run.
    if (!prover.proves(sign * step)) continue;
    prover.assume(sign * step - 1);
    prover.assume(sign * (index - begin));
    prover.assume(sign * (end - index) - 1);
    break;
  }
  return {loop.index, begin, step};
}

/// A guess that a variable never passes its initial value in one direction.
struct Guess {
  const Carried* carried = nullptr;
  Wide sign = 1;

  Polynomial margin(Prover& prover, Expr value) const {
    return sign * (prover.value(value) - prover.value(carried->initial));
  }
};

/// Drops guesses until an iteration that starts with all of them keeps them all.
void assumeInvariants(Prover& prover, const Loop& loop) {
  std::vector<Guess> guesses;
  for (const Carried& carried : loop.carried) {
    if (guesses.size() == 2 * kMaxCarried) break;
    guesses.insert(guesses.end(), {{&carried, 1}, {&carried, -1}});
  }
  while (!guesses.empty()) {
    Prover trial(&prover);
    for (const Guess& guess : guesses) trial.assume(guess.margin(trial, guess.carried->value));
    trial.assume(loop.repeats, true);
    const auto fails = [&](const Guess& guess) {
      return !trial.proves(guess.margin(trial, guess.carried->next));
    };
    if (std::erase_if(guesses, fails) > 0) continue;
    prover.restOn(trial.proviso());
    break;
  }
  for (const Guess& guess : guesses) prover.assume(guess.margin(prover, guess.carried->value));
}

bool changesIn(const Loop& loop, const Polynomial& value) {
  const auto changes = [&](Expr node) {
    return node.op() == Op::Variable && node.id() >= loop.firstId;
  };
  return std::ranges::any_of(value.terms(), [&](const auto& term) {
    return std::ranges::any_of(term.monomial.atoms(),
                               [&](Expr atom) { return ir::anyNode(atom, changes); });
  });
}

/// The induction variable of a C-style loop: it moves towards a fixed bound, and cannot wrap on the
/// way.
Induction findInduction(Prover& prover, const Loop& loop) {
  const Expr test = loop.test;
  if (!test || (test.op() != Op::Lt && test.op() != Op::Le) || !isInteger(test[0].type())) {
    return {};
  }
  const Polynomial left = prover.value(test[0]);
  const Polynomial gap = prover.value(test[1]) - left;
  for (const Carried& carried : loop.carried) {
    const Wide stride = gap.factorOf(carried.value).constant().value_or(0);
    if (stride == 0 || changesIn(loop, gap.without(carried.value))) continue;
    Prover iteration(&prover);
    iteration.assume(loop.repeats, true);
    const Polynomial step = iteration.value(carried.next) - Polynomial(carried.value);
    if (step.constant().value_or(0) == 0 || (step.constantTerm() < 0) == (stride < 0)) continue;
    prover.restOn(iteration.proviso());
    return {carried.value, prover.value(carried.initial), step};
  }
  return {};
}

Set rangeOf(Solver& solver, Translator& translator, Prover& prover, const Loop& loop,
            const Induction& induction) {
  const Affine index = solver.unknown(Monomial(induction.variable));
  const Affine first = translator.affine(induction.first), zero = solver.constant(0);
  Set up = isAtMost(first, index), down = isAtMost(index, first);
  if (loop.end) {
    const Affine end = translator.affine(prover.value(loop.end));
    up = up & isLess(index, end);
    down = down & isLess(end, index);
  }
  const auto step = induction.step.constant();
  if (!step) {
    const Affine amount = translator.affine(induction.step);
    return (up & isLess(zero, amount)) | (down & isLess(amount, zero));
  }
  if (*step == 0) return solver.nothing();
  Set range = *step > 0 ? up : down;
  if (magnitude(*step) == 1) return range;
  return range & isEqual(divided(Op::Mod, index - first, magnitude(*step)), zero);
}

}  // namespace

bool hasBoundsFromData(const ir::Kernel& kernel, const ir::Axis& axis) {
  const auto isData = [&](Expr node) {
    return node.op() == Op::Variable &&
           std::ranges::count(kernel.axes, node, &ir::Axis::index) == 0;
  };
  return anyNode(axis.begin, isData) || anyNode(axis.end, isData) || anyNode(axis.step, isData);
}

Model::Model(const ir::Kernel& kernel, const Accesses& accesses, Prover::Shared& shared,
             Solver& solver, Rigour rigour)
    : kernel_(kernel), accesses_(accesses), shared_(shared), solver_(solver), rigour_(rigour) {}

void Model::assumeSignature(Prover& prover) const {
  for (const Expr condition : kernel_.given) prover.assume(condition, true);
  for (const ir::Array& array : kernel_.arrays) {
    if (array.space == ir::Space::Local) continue;
    Polynomial count = 1;
    for (const Expr extent : array.shape) {
      const Polynomial size = prover.value(extent);
      count = count * size;
      if (extent.op() == Op::Size) continue;
      prover.assume(size);
      prover.assume(kMaxSize - size);
    }
    if (array.shape.size() > 1) prover.assume(kMaxSize - count);
  }
}

Model::Knowledge& Model::knowledgeOf(const Region& region) {
  if (const auto found = knowledge_.find(&region); found != knowledge_.end()) return *found->second;
  std::unique_ptr<Knowledge> knowledge(region.parent == nullptr
                                           ? new Knowledge{Prover(shared_, rigour_)}
                                           : new Knowledge{Prover(proverAt(*region.parent))});
  Prover& prover = knowledge->prover;
  if (region.parent == nullptr) assumeSignature(prover);
  if (region.condition) prover.assume(region.condition, true);
  if (region.loop) {
    if (region.loop->index) knowledge->induction = assumeRange(prover, *region.loop);
    assumeInvariants(prover, *region.loop);
    if (!region.loop->index) knowledge->induction = findInduction(prover, *region.loop);
  }
  return *(knowledge_[&region] = std::move(knowledge));
}

const Domain& Model::domainOf(const Region& region) {
  const Domain& domain = buildDomain(region);
  solver_.startQuestion();
  return domain;
}

const Domain& Model::buildDomain(const Region& region) {
  std::optional<Domain>& domain = knowledgeOf(region).domain;
  if (domain) return *domain;
  const Domain* outer = region.parent != nullptr ? &buildDomain(*region.parent) : nullptr;
  solver_.startQuestion();
  domain = outer != nullptr ? innerDomain(region, *outer) : rootDomain();
  if (!domain->points && outer != nullptr) {
    domain = *outer;
    domain->isExact = false;
  }
  return *domain;
}

Domain Model::rootDomain() {
  Prover prover(proverAt(root()));
  Translator translator(prover, solver_, {});
  Set points = solver_.everything();
  for (const Expr condition : kernel_.given) points = points & translator.condition(condition);
  ir::ExprSet seen;
  for (const ir::Array& array : kernel_.arrays) {
    for (const Expr extent : array.shape) {
      if (extent.operands().empty() || !seen.insert(extent).second) continue;
      const Affine size = translator.affine(prover.value(extent));
      points = points & coalesced(isAtMost(solver_.constant(0), size));
    }
  }
  return {points & translator.known(), true, {}, prover.proviso()};
}

Domain Model::innerDomain(const Region& region, const Domain& outer) {
  Domain domain = outer;
  // Reading a condition in the light of itself would be circular, so the parent's facts are used.
  Prover prover(proverAt(*region.parent));
  prover.restOn(proverAt(region)->proviso());
  Translator translator(prover, solver_, outer.inductions);
  Set points = solver_.everything();
  if (region.condition) points = translator.condition(region.condition);
  if (region.loop) {
    const Induction& induction = inductionOf(region);
    // An axis of a nest may have bounds from data, and is then no more affine than a loop would be.
    const bool isAxis = region.depth <= std::ssize(kernel_.axes) &&
                        !hasBoundsFromData(kernel_, kernel_.axes[region.depth - 1]);
    const bool hasConstantStep = induction.variable && induction.step.constant();
    if (induction.variable) points = rangeOf(solver_, translator, prover, *region.loop, induction);
    if (isAxis || (hasConstantStep && translator.isExact())) {
      domain.inductions.push_back(induction.variable);
    }
    domain.isExact &= hasConstantStep && !region.loop->mayStopEarly;
    if (induction.variable && region.loop->test) {
      Prover inside(proverAt(region));
      Translator bound(inside, solver_, domain.inductions);
      bound.condition(region.loop->test);
      if (!bound.isExact()) std::erase(domain.inductions, induction.variable);
    }
  }
  domain.points = domain.points & coalesced(points) & translator.known();
  domain.isExact &= translator.isExact();
  domain.proviso = domain.proviso & prover.proviso();
  return domain;
}

}  // namespace ndk::safety
