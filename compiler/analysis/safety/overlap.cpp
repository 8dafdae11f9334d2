#include "compiler/analysis/safety/overlap.h"

#include <algorithm>

namespace ndk::safety {
namespace {

using ir::Expr;

/// A launch whose items lie further apart along an axis would run for days. Without this bound,
/// `y(8 * i)` could wrap around and meet itself.
constexpr Wide kMaxDistance = powerOfTwo(54);
constexpr Wide kMaxUnwrappingFactor = powerOfTwo(64) / kMaxDistance - 1;

/// Splits `rest` into `radix * rest + digit`, with the digit proved to lie in `[0, radix)`.
std::optional<Polynomial> takeDigit(Prover& prover, Polynomial& rest, Expr radix) {
  const Polynomial base(radix);
  for (const Wide borrow : {0, 1, -1}) {
    const Polynomial digit = rest.without(radix) + borrow * base;
    if (!prover.proves(digit) || !prover.proves(base - 1 - digit)) continue;
    rest = rest.factorOf(radix) - borrow;
    return digit;
  }
  return std::nullopt;
}

/// The launch-invariant atoms that multiply something that varies.
std::vector<Expr> candidateRadices(const Polynomial& index) {
  std::vector<Expr> radices;
  for (const auto& term : index.terms()) {
    if (term.monomial.isLaunchInvariant()) continue;
    for (const Expr atom : term.monomial.atoms()) {
      if (atom.isLaunchInvariant()) radices.push_back(atom);
    }
  }
  return radices;
}

bool isAffineIn(const Polynomial& value, const std::vector<Expr>& inductions) {
  return std::ranges::all_of(value.terms(), [&](const auto& term) {
    return term.monomial.isLaunchInvariant() ||
           std::ranges::find(inductions, term.monomial.single()) != inductions.end();
  });
}

/// What the part of `value` that varies is always a multiple of; 0 if there is none.
Wide strideOf(const Polynomial& value) {
  Wide stride = 0;
  for (const auto& term : value.terms()) {
    if (!term.monomial.isLaunchInvariant())
      stride = greatestCommonDivisor(stride, term.coefficient);
  }
  return stride;
}

/// Bounds the launch-invariant atoms of `value` by their types.
Set withinTypes(Solver& solver, Translator& translator, const Polynomial& value) {
  Set bounds = solver.everything();
  for (const auto& term : value.terms()) {
    const Expr atom = term.monomial.single();
    if (!atom) continue;
    const Range range = rangeOfKind(atom);
    const Affine unknown = translator.affine(Polynomial(atom));
    bounds = bounds & isAtMost(solver.constant(range.least), unknown) &
             isAtMost(unknown, solver.constant(range.greatest));
  }
  return bounds;
}

}  // namespace

const std::vector<Overlap::Index>& Overlap::indicesOf(const Access& access) {
  const auto [found, isNew] = indices_.try_emplace(&access);
  if (!isNew) return found->second;
  Prover prover(model_.proverAt(*access.region));
  const ir::Modes modes = model_.kernel().modesOf(*access.stmt);
  for (const Expr expr : access.indices) {
    const std::size_t dim = found->second.size();
    Index& index = found->second.emplace_back(prover.fullyExpanded(expr));
    if (modes[dim] > ir::Boundary::Constant) {
      const Polynomial last = prover.value(model_.kernel()[access.array()].shape[dim]) - 1;
      if (!prover.proves(index.value) || !prover.proves(last - index.value))
        index.mode = modes[dim];
    }
    index.mayWrap = !expr.operands().empty() && !prover.fits(index.value, DType::Int64);
    if (index.mayWrap || index.mode != ir::Boundary::None) continue;
    Polynomial rest = index.value;
    const auto splitsAt = [&](Expr radix) {
      const auto digit = takeDigit(prover, rest, radix);
      if (!digit) return false;
      index.digits.push_back(*digit);
      index.radices.push_back(radix);
      return true;
    };
    while (std::ranges::any_of(candidateRadices(rest), splitsAt)) continue;
    if (!index.digits.empty()) index.digits.push_back(rest);
  }
  return found->second;
}

std::optional<std::vector<Polynomial>> Overlap::digitsOf(const Access& access, const Index& index,
                                                         const std::vector<Expr>& radices) {
  if (index.mayWrap || index.mode != ir::Boundary::None || radices.empty()) return std::nullopt;
  if (index.radices == radices) return index.digits;
  Prover prover(model_.proverAt(*access.region));
  Polynomial rest = index.value;
  std::vector<Polynomial> digits;
  for (const Expr radix : radices) {
    const auto digit = takeDigit(prover, rest, radix);
    if (!digit) return std::nullopt;
    digits.push_back(*digit);
  }
  digits.push_back(rest);
  return digits;
}

AxisMask Overlap::pinnedAxes(std::span<const Access* const> accesses) {
  const auto& axes = model_.kernel().axes;
  const auto& first = indicesOf(*accesses[0]);
  AxisMask pinned = 0;
  for (std::size_t dim = 0; dim < first.size(); ++dim) {
    const Polynomial& value = first[dim].value;
    const auto axis = std::ranges::find(axes, value.top(), &ir::Axis::index);
    if (axis == axes.end() || !value.without(axis->index).isLaunchInvariant()) continue;
    const auto factor = value.factorOf(axis->index).constant();
    if (!factor) continue;
    const bool mayMeetByWrapping =
        magnitude(*factor) > (axis->step.is(1) ? kMaxUnwrappingFactor : 1);
    const auto pins = [&](const Access* access) {
      const Index& index = indicesOf(*access)[dim];
      return index.value == value && index.mode == ir::Boundary::None &&
             !(index.mayWrap && mayMeetByWrapping);
    };
    if (std::ranges::all_of(accesses, pins)) pinned |= AxisMask{1} << (axis - axes.begin());
  }
  return pinned;
}

bool Overlap::arePlainlyApart(const Access& a, const Access& b) {
  const auto &left = indicesOf(a), &right = indicesOf(b);
  for (std::size_t dim = 0; dim < left.size(); ++dim) {
    const Wide offset = (left[dim].value - right[dim].value).constant().value_or(0);
    if (offset == 0 || std::max(left[dim].mode, right[dim].mode) != ir::Boundary::None) continue;
    Wide stride = strideOf(left[dim].value);
    if (left[dim].mayWrap || right[dim].mayWrap) {
      stride = greatestCommonDivisor(stride, powerOfTwo(64));
    }
    if (stride == 0 || offset % stride != 0) return true;
  }
  return false;
}

/// A lenient model overlooks wrapping that needs enormous values, but not that of a huge factor.
bool Overlap::wrapMatters(const Index& index) const {
  return index.mayWrap &&
         (model_.rigour() == Rigour::Strict || !index.value.hasFactorsWithin(kMaxUnwrappingFactor));
}

bool Overlap::isAffine(const Access& access) {
  const auto& inductions = model_.domainOf(*access.region).inductions;
  const auto isAffinePart = [&](const Polynomial& part) { return isAffineIn(part, inductions); };
  return std::ranges::all_of(indicesOf(access), [&](const Index& index) {
    if (wrapMatters(index)) return false;
    return index.digits.empty() ? isAffinePart(index.value)
                                : std::ranges::all_of(index.digits, isAffinePart);
  });
}

Affine Overlap::axisOf(std::size_t axis, bool ofOtherItem) {
  Affine index = model_.solver().unknown(Monomial(model_.kernel().axes[axis].index));
  return ofOtherItem ? model_.solver().forOtherItem(index) : index;
}

/// Exact for `Nearest`, and for `Wrap` up to one period away from the dim or less than one from the
/// other index. Any other index that is outside its dim is taken to name any element.
Set Overlap::sameUnderModes(const Index& a, Affine left, const Index& b, Affine right,
                            const Affine& extent) {
  Solver& solver = model_.solver();
  const Affine zero = solver.constant(0);
  Set congruent = solver.everything();
  const auto isPeriodic = [](const Index& index) {
    return index.mode == ir::Boundary::Wrap || index.mode == ir::Boundary::None;
  };
  if (isPeriodic(a) && isPeriodic(b)) {
    const Affine gap = left - right;
    congruent = isEqual(gap, zero) | isAtMost(extent, gap) | isAtMost(gap, extent * -1);
  }
  Set unknown = solver.nothing();
  const auto remap = [&](ir::Boundary mode, Affine& index) {
    if (mode == ir::Boundary::Nearest) {
      index =
          extremum(ir::Op::Max, zero, extremum(ir::Op::Min, index, extent - solver.constant(1)));
    } else if (mode == ir::Boundary::Wrap) {
      index = chosen(isLess(index, zero), index + extent,
                     chosen(isLess(index, extent), index, index - extent));
    }
    if (mode != ir::Boundary::None)
      unknown = unknown | isLess(index, zero) | isAtMost(extent, index);
  };
  remap(a.mode, left);
  remap(b.mode, right);
  return (unknown | isEqual(left, right)) & congruent & isLess(zero, extent);
}

Set Overlap::sameElement(const Access& a, const Access& b) {
  Solver& solver = model_.solver();
  const Domain &domainA = model_.domainOf(*a.region), &domainB = model_.domainOf(*b.region);
  Prover proverA(model_.proverAt(*a.region)), proverB(model_.proverAt(*b.region));
  Translator inA(proverA, solver, domainA.inductions), inB(proverB, solver, domainB.inductions);
  const auto gap = [&](const Polynomial& ofA, const Polynomial& ofB) {
    const Affine left = inA.affine(ofA);
    return left - solver.forOtherItem(inB.affine(ofB));
  };
  Set same = solver.everything();
  bool wraps = false;
  for (std::size_t dim = 0; dim < a.indices.size(); ++dim) {
    const Index &left = indicesOf(a)[dim], &right = indicesOf(b)[dim];
    const auto& radices = left.radices.empty() ? right.radices : left.radices;
    const auto digitsA = digitsOf(a, left, radices), digitsB = digitsOf(b, right, radices);
    if (std::max(left.mode, right.mode) != ir::Boundary::None) {
      if (wrapMatters(left) || wrapMatters(right)) continue;
      const Affine extent = inA.affine(proverA.value(model_.kernel()[a.array()].shape[dim]));
      same = same & sameUnderModes(left, inA.affine(left.value), right,
                                   solver.forOtherItem(inB.affine(right.value)), extent);
    } else if (digitsA && digitsB) {
      for (std::size_t i = 0; i < digitsA->size(); ++i) {
        same = same & isEqual(gap((*digitsA)[i], (*digitsB)[i]), solver.constant(0));
      }
    } else if (wrapMatters(left) || wrapMatters(right)) {
      wraps = true;
      same = same & isEqual(gap(left.value, right.value), solver.auxiliary(dim) * powerOfTwo(64));
      same = same & withinTypes(solver, inA, left.value);
      same = same & solver.forOtherItem(withinTypes(solver, inB, right.value));
    } else {
      same = same & isEqual(gap(left.value, right.value), solver.constant(0));
    }
  }
  for (std::size_t axis = 0; wraps && axis < model_.kernel().axes.size(); ++axis) {
    if (!model_.kernel().axes[axis].step.is(1)) continue;
    const Affine distance = axisOf(axis, false) - axisOf(axis, true);
    same = same & isAtMost(solver.constant(-kMaxDistance), distance) &
           isAtMost(distance, solver.constant(kMaxDistance));
  }
  return same & domainA.points & inA.known() & solver.forOtherItem(domainB.points & inB.known());
}

Set Overlap::differOn(std::size_t axis) {
  Solver& solver = model_.solver();
  const Affine distance = axisOf(axis, false) - axisOf(axis, true);
  Prover prover(model_.proverAt(model_.root()));
  const Polynomial step = prover.value(model_.kernel().axes[axis].step);
  Affine least = solver.constant(1);
  if (!step.constant()) {
    const Affine amount = Translator(prover, solver, {}).affine(step);
    least = extremum(ir::Op::Max, least, extremum(ir::Op::Max, amount, amount * -1));
  }
  return isAtMost(least, distance) | isAtMost(least, distance * -1);
}

bool Overlap::stepsRuleOut(Set pairs) {
  bool hasSuchStep = false;
  for (std::size_t axis = 0; axis < model_.kernel().axes.size(); ++axis) {
    const ir::Axis& range = model_.kernel().axes[axis];
    if (range.step.integer() || !range.step.isLaunchInvariant() || !range.begin.isLaunchInvariant())
      continue;
    hasSuchStep = true;
    pairs = pairs & (isEqual(axisOf(axis, false), axisOf(axis, true)) | differOn(axis));
  }
  return hasSuchStep && model_.solver().isSurelyEmpty(pairs);
}

Verdict Overlap::between(const Access& a, const Access& b, AxisMask same, AxisMask differing) {
  differing &= ~(same | pinnedAxes(std::array{&a, &b}));
  if (differing == 0 || arePlainlyApart(a, b)) return Verdict::No;
  Solver& solver = model_.solver();
  const auto [known, isNew] = sameElements_.try_emplace({&a, &b});
  if (isNew) {
    known->second = sameElement(a, b);
  } else {
    solver.startQuestion();
  }
  Set pairs = known->second;
  const std::size_t count = model_.kernel().axes.size();
  for (std::size_t axis = 0; axis < count; ++axis) {
    if ((same >> axis & 1) != 0) pairs = pairs & isEqual(axisOf(axis, false), axisOf(axis, true));
  }
  for (std::size_t axis = 0; axis < count; ++axis) {
    if ((differing >> axis & 1) == 0) continue;
    const Set apart = pairs & differOn(axis);
    const bool isInhabited = solver.isSurelyInhabited(apart);
    if ((!isInhabited && solver.isSurelyEmpty(apart)) || stepsRuleOut(apart)) continue;
    return isInhabited ? Verdict::Yes : Verdict::Undecided;
  }
  return Verdict::No;
}

}  // namespace ndk::safety
