#include "compiler/analysis/safety/launch_check.h"

#include <algorithm>

namespace ndk::safety {
namespace {

using ir::Expr;
using ir::Op;
using Kind = BoundsAnswer::Kind;

/// One end of an index's range: a polynomial, and a size expression for what is not one.
struct Extreme {
  Polynomial known;
  Expr rest;
};

/// An index `first + sum(stride * iteration)` that stays inside moves by less than 2^62 at each
/// iteration. So once `first` and the slopes are wrapped, exact arithmetic gives what a kernel
/// does.
class Corners {
 public:
  Corners(Model& model, const BoundsQuestion& question)
      : model_(model),
        question_(question),
        host_(model.host()),
        prover_(model.proverAt(*question.access.region)),
        runs_(host_.context().boolean(true)) {}

  BoundsAnswer answer() {
    if (!measure()) return {};
    const Polynomial extent = prover_.value(question_.extent);
    const Expr notLow = isNonNegative(low_);
    const Expr notHigh = isNonNegative({extent - 1 - high_.known, negated(high_.rest)});
    if (!notLow || !notHigh) return {};
    BoundsAnswer result{Kind::DependsOnSizes, {}, ~runs_ | (notLow & notHigh)};
    if (result.holds.is(1)) result.kind = Kind::AlwaysInside;
    if (prover_.proves(-low_.known - 1)) result.kind = Kind::TooLow;
    if (prover_.proves(high_.known - extent)) result.kind = Kind::TooHigh;
    const Expr startsInside = isNonNegative({first_, host_.constant(0)}) &
                              isNonNegative({extent - 1 - first_, host_.constant(0)});
    for (const Side& side : sides_) {
      const Expr extreme = ir::select(notLow, side.atHighest, side.atLowest);
      result.witness[side.index] = ir::select(startsInside, extreme, side.first);
    }
    result.proviso = prover_.proviso();
    return result;
  }

 private:
  struct Side {
    Expr index;
    Expr first;
    Expr atLowest;
    Expr atHighest;
  };

  bool measure() {
    const Polynomial index = prover_.congruent(question_.index);
    Polynomial first = index;
    low_.rest = high_.rest = host_.constant(0);
    for (const Region* region : question_.access.region->path()) {
      runs_ = both(
          runs_, host_.asInKernel(region->loop ? hasIteration(*region->loop) : region->condition));
      if (!runs_) return false;
      if (!region->loop) continue;
      const Loop& loop = *region->loop;
      const Induction& induction = model_.inductionOf(*region);
      const Polynomial stride = index.factorOf(loop.index) * induction.step;
      if (loop.mayStopEarly || !stride.isValid() || !stride.isLaunchInvariant()) return false;
      first = first.substituted(loop.index, induction.first);
      if (!addLoop(loop, induction, wrapped(stride))) return false;
    }
    if (!first.isValid() || !first.isLaunchInvariant()) return false;
    first_ = wrapped(first);
    low_.known = low_.known + first_;
    high_.known = high_.known + first_;
    return static_cast<bool>(host_.exact(first_));
  }

  bool addLoop(const Loop& loop, const Induction& induction, const Polynomial& stride) {
    const Polynomial span = prover_.value(loop.end) - induction.first;
    const Expr step = host_.exact(induction.step), begin = host_.exact(induction.first);
    if (!step || !begin || !host_.exact(span) || !host_.exact(stride)) return false;
    const bool isUnit = step.is(1) || step.is(-1);
    const Expr reach = ir::select(lt(0, step), host_.exact(span - 1), host_.exact(span + 1));
    const Expr moves =
        isUnit ? host_.exact(span * induction.step - 1) : apply(Op::Div, reach, step);
    const Expr last = apply(Op::Add, begin, apply(Op::Mul, beforeWrapping(moves, stride), step));
    const Expr travel = apply(Op::Mul, host_.exact(stride), moves);

    const bool rises = prover_.proves(stride);
    if (!rises && !prover_.proves(-stride)) {
      low_.rest = apply(Op::Add, low_.rest, ir::min(travel, 0));
      high_.rest = apply(Op::Add, high_.rest, ir::max(travel, 0));
      const Expr falls = lt(travel, 0);
      sides_.push_back({loop.index, begin, select(falls, last, begin), select(falls, begin, last)});
      return true;
    }
    Extreme& moved = rises ? high_ : low_;
    if (isUnit) {
      moved.known = moved.known + stride * (span * induction.step - 1);
    } else {
      moved.rest = apply(Op::Add, moved.rest, travel);
    }
    sides_.push_back({loop.index, begin, rises ? begin : last, rises ? last : begin});
    return true;
  }

  /// At most as many `moves` as leave any array, since more could wrap back into it.
  Expr beforeWrapping(Expr moves, const Polynomial& stride) {
    if (magnitude(stride.constant().value_or(2)) <= 1) return moves;
    const Expr size = ir::max(host_.exact(stride), host_.exact(-stride));
    return ir::min(moves, apply(Op::Div, host_.constant(kMaxSize), size) + 1);
  }

  /// `value`, reduced to the range of `int64`.
  Polynomial wrapped(const Polynomial& value) {
    if (prover_.fits(value, DType::Int64)) return value;
    ir::Context& context = host_.context();
    Expr sum = context.integer(0);
    for (const auto& term : value.terms()) {
      Expr product = context.integer(static_cast<std::int64_t>(term.coefficient));
      for (const Expr atom : term.monomial.atoms()) {
        product = product * ir::convert(atom, DType::Int64);
      }
      sum = sum + product;
    }
    return prover_.value(sum);
  }

  Expr isNonNegative(const Extreme& margin) {
    if (!margin.rest.is(0)) return apply(Op::Le, negated(margin.rest), host_.exact(margin.known));
    return prover_.proves(margin.known) ? host_.context().boolean(true)
                                        : host_.isNonNegative(margin.known);
  }

  Expr negated(Expr value) {
    if (value.op() == Op::Sub && value[0].is(0)) return value[1];
    return apply(Op::Sub, host_.constant(0), value);
  }
  Expr apply(Op op, Expr a, Expr b) { return host_.apply(op, a, b); }

  Model& model_;
  const BoundsQuestion& question_;
  Host& host_;
  Prover prover_;
  Expr runs_;
  Polynomial first_;
  Extreme low_;
  Extreme high_;
  std::vector<Side> sides_;
};

/// An exact index outside the array is outside it in a kernel too, unless it wraps all the way.
bool cannotWrapInside(Prover& prover, const Polynomial& index) {
  const Wide reach = powerOfTwo(64) - kMaxSize - 1;
  return (prover.proves(index + reach) && prover.proves(reach - index)) ||
         prover.fits(index, DType::Int64);
}

void addCheck(Model& model, const Access& access, const Set& failing, const Set& known,
              BoundsAnswer& answer) {
  Solver& solver = model.solver();
  std::vector<Expr> inductions = model.domainOf(*access.region).inductions;
  std::erase_if(inductions, [&](Expr induction) {
    return std::ranges::none_of(access.indices,
                                [&](Expr index) { return ir::mentions(index, induction); });
  });
  const Expr fails = solver.toCondition(solver.eliminate(failing, Unknowns::All), known);
  const auto point = fails ? solver.pickPoint(failing, inductions) : std::nullopt;
  if (!point) return;
  answer.holds = ~fails;
  for (std::size_t i = 0; i < inductions.size(); ++i) {
    answer.witness[inductions[i]] = ir::convert((*point)[i], inductions[i].type());
  }
  if (!answer.alwaysFails()) answer.kind = Kind::DependsOnSizes;
}

}  // namespace

BoundsAnswer answerByCorners(Model& model, const BoundsQuestion& question) {
  return Corners(model, question).answer();
}

BoundsAnswer answerBySolver(Model& model, const BoundsQuestion& question, bool wantsCheck) {
  Solver& solver = model.solver();
  const Set& known = model.domainOf(model.root()).points;
  const Domain& domain = model.domainOf(*question.access.region);
  Prover prover(model.proverAt(*question.access.region));
  Translator translator(prover, solver, domain.inductions);
  const Polynomial exactIndex = prover.congruent(question.index);
  const Affine index = translator.affine(exactIndex);
  const Affine extent = translator.affine(prover.value(question.extent));
  const Set runs = domain.points & translator.known();
  const Set low = runs & isLess(index, solver.constant(0)), high = runs & isAtMost(extent, index);

  BoundsAnswer answer;
  const bool neverLow = solver.isSurelyEmpty(low), neverHigh = solver.isSurelyEmpty(high);
  if (neverLow && neverHigh) {
    answer.kind = Kind::AlwaysInside;
  } else if (!domain.isExact || !cannotWrapInside(prover, exactIndex)) {
    return {};
  } else if (!translator.isExact()) {
    if (prover.proves(-exactIndex - 1)) answer.kind = Kind::TooLow;
    if (prover.proves(exactIndex - prover.value(question.extent))) answer.kind = Kind::TooHigh;
  } else {
    const Set failing = low | high;
    const Set sizes = solver.eliminate(runs, Unknowns::All);
    if (solver.isSurelyEmpty(sizes - solver.eliminate(failing, Unknowns::All))) {
      answer.kind = neverLow ? Kind::TooHigh : neverHigh ? Kind::TooLow : Kind::Outside;
    }
    if (wantsCheck) addCheck(model, question.access, failing, known, answer);
  }
  answer.proviso = domain.proviso & prover.proviso();
  return answer;
}

std::vector<BoundsAnswer> probeEnds(Host& host, const BoundsQuestion& question) {
  std::vector<BoundsAnswer> answers;
  for (const bool atLast : {false, true}) {
    BoundsAnswer answer{Kind::DependsOnSizes, host.context().boolean(true)};
    const auto there = [&](Expr expr) { return ir::substitute(expr, answer.witness); };
    Expr runs = answer.proviso;
    for (const Region* region : question.access.region->path()) {
      if (!region->loop) {
        runs = runs & there(region->condition);
        continue;
      }
      const Loop& loop = *region->loop;
      if (!loop.index || loop.mayStopEarly) return {};
      runs = runs & there(hasIteration(loop));
      const bool isUnit = loop.step.is(1) || loop.step.is(-1);
      const Expr index = there(atLast && isUnit ? loop.end - loop.step : loop.begin);
      answer.witness[loop.index] = index;
    }
    const Expr index = there(question.index);
    answer.holds = host.asInKernel(~runs | (le(0, index) & lt(index, question.extent)));
    for (auto& entry : answer.witness) entry.second = host.asInKernel(entry.second);
    if (answer.holds) answers.push_back(std::move(answer));
  }
  return answers;
}

}  // namespace ndk::safety
