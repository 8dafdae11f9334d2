#include "compiler/transform/summaries.h"

#include <limits>

#include "compiler/analysis/scans/forms.h"
#include "compiler/ir/user_operators.h"

namespace ndk::middle {
namespace {

using namespace ir;
using Kind = Recurrence::Kind;

/// A product has no sum to cancel against, so it may grow, as long as no part of it can overflow.
constexpr double kMostProductGrowth = 0x1p40;
/// Factors are `float64` too. Where one underflows, this bounds what is lost at about 1e-247.
constexpr double kLargestScaledDouble = 0x1p200;

Expr magnitudeOf(Expr x) {
  if (!isComplex(x.type())) return math(MathFunction::Abs, std::array{x});
  return magnitudeOf(unary(Op::Real, x)) + magnitudeOf(unary(Op::Imag, x));
}

Expr isAtMostOne(Expr x) {
  if (!isComplex(x.type())) return le(magnitudeOf(x), 1);
  const Expr real = unary(Op::Real, x), imag = unary(Op::Imag, x);
  return le(real * real + imag * imag, 1);
}

/// A NaN is not too large: it spreads alike however the steps are grouped.
Expr isTooLarge(Expr magnitude) {
  const double limit =
      magnitude.type() == Type::Float64 ? kLargestScaledDouble : std::numeric_limits<float>::max();
  return lt(magnitude.context().real(limit, magnitude.type()), magnitude);
}

}  // namespace

Summary::Summary(Workspace& work, const Recurrence& recurrence) : recurrence_(recurrence) {
  Context& context = work.context;
  const Type type = recurrence.variables[0].type();
  for (const Expr variable : recurrence.variables) add(context.integer(0, variable.type()));
  if (recurrence.kind == Kind::Fold || recurrence.kind == Kind::Search)
    identity_[0] = identityOf(context, recurrence.combine, type);
  if (recurrence.kind == Kind::User) identity_ = work.operators[recurrence.userOperator].identity;
  // If ties lose, so does a key that is still the identity.
  const bool showsResets = recurrence.kind == Kind::Search && !recurrence.takesLastOfTies;
  if ((recurrence.resets() && !showsResets) || recurrence.kind == Kind::Last)
    keeps_ = add(context.boolean(true));
  if (recurrence.kind == Kind::Linear) factor_ = add(context.integer(1, factorTypeOf(type)));
  const auto mayGrow = [](const Recurrence::Step& step) { return !isAtMostOne(step.factor).is(1); };
  if (recurrence.needsGuard() && std::ranges::any_of(recurrence.steps, mayGrow))
    growth_ = add(recurrence.isProduct ? context.real(1, type) : context.boolean(true));
}

std::size_t Summary::add(Expr identity) {
  identity_.push_back(identity);
  return identity_.size() - 1;
}

Values Summary::record(Block& code, Block& declarations) const {
  const Values& variables = recurrence_.variables;
  const Values parts = declareCopies(identity_, variables[0].name(), declarations);
  auto step = recurrence_.steps.begin();
  expandStmts(code, [&](Stmt stmt, Block& out) {
    if (stmt.target == variables[0]) noteStep(*step++, parts, out);
    out.push_back(std::move(stmt));
  });
  ExprMap names;
  rename(variables, parts, names);
  substitute(code, names);
  return parts;
}

void Summary::noteStep(const Recurrence::Step& step, const Values& parts, Block& out) const {
  const auto update = [&](std::size_t part, Expr value) {
    out.push_back(makeAssign(parts[part], value));
  };
  if (keeps_ != 0) update(keeps_, parts[keeps_] & step.keeps);
  if (factor_ != 0) update(factor_, parts[factor_] * step.factor);
  if (growth_ == 0) return;
  const Expr growth = parts[growth_];
  update(growth_, recurrence_.isProduct
                      ? growth * max(magnitudeOf(convert(step.factor, growth.type())), 1)
                      : growth & isAtMostOne(step.factor));
}

Expr Summary::scaled(Expr value, const Values& parts) const {
  const Expr factor = parts[factor_];
  const Expr product = convert(convert(value, factor.type()) * factor, value.type());
  return recurrence_.isProduct ? product : product + parts[0];
}

Values Summary::joinValues(const Values& first, const Values& second, Block& out) const {
  const std::size_t count = recurrence_.variables.size();
  Values kept(first.begin(), first.begin() + static_cast<std::ptrdiff_t>(count));
  Expr keeps = keeps_ != 0 ? second[keeps_] : kept[0].context().boolean(true);
  switch (recurrence_.kind) {
    case Kind::Last: break;
    case Kind::Fold: kept[0] = combined(recurrence_.combine, first[0], second[0]); break;
    case Kind::Linear: kept[0] = scaled(first[0], second); break;
    case Kind::Search: {
      const bool seeksLeast = recurrence_.combine == Combine::Min;
      const Expr wins =
          define(out, "wins",
                 (keeps_ != 0 ? ~keeps : keeps) &
                     binary(recurrence_.takesLastOfTies ? Op::Le : Op::Lt,
                            (seeksLeast ? second : first)[0], (seeksLeast ? first : second)[0]));
      // In this form, a loop that applies summaries is a search again.
      for (std::size_t k = 0; k < count; ++k) kept[k] = select(wins, second[k], first[k]);
      return kept;
    }
    case Kind::User: {
      const std::span<const Expr> earlier = kept, later = std::span(second).first(count);
      kept = recurrence_.isOnRight ? applyOperator(recurrence_.userOperator, later, earlier, out)
                                   : applyOperator(recurrence_.userOperator, earlier, later, out);
    }
  }
  for (std::size_t k = 0; k < count; ++k)
    kept[k] = define(out, recurrence_.variables[k].name(), select(keeps, kept[k], second[k]));
  return kept;
}

Values Summary::join(const Values& first, const Values& second, Block& out) const {
  Values parts = joinValues(first, second, out);
  for (std::size_t k = parts.size(); k < identity_.size(); ++k)
    parts.push_back(define(out, "part", combined(Combine::Mul, first[k], second[k])));
  return parts;
}

Values Summary::apply(const Values& values, const Values& parts, Block& out) const {
  return joinValues(values, parts, out);
}

// A factor that has underflowed would turn an infinity into a NaN, and a large value into 0.
Expr Summary::isFaithful(const Values& values, const Values& parts) const {
  Context& context = values[0].context();
  if (!recurrence_.needsGuard()) return context.boolean(true);
  Expr size = magnitudeOf(values[0]),
       isTame = growth_ != 0 ? parts[growth_] : context.boolean(true);
  if (growth_ != 0 && recurrence_.isProduct) {
    size = size * parts[growth_];
    isTame = le(parts[growth_], context.real(kMostProductGrowth, size.type()));
  }
  return isTame & ~isTooLarge(size) & ~isTooLarge(magnitudeOf(parts[0]));
}

std::vector<Summary> summariesOf(Workspace& work, const std::vector<Recurrence>& recurrences) {
  std::vector<Summary> summaries;
  for (const Recurrence& recurrence : recurrences) summaries.emplace_back(work, recurrence);
  return summaries;
}

Values declareCopies(const Values& values, const std::string& name, Block& out) {
  Values copies;
  for (const Expr value : values) {
    copies.push_back(value.context().mutableVariable(name, value.type()));
    out.push_back(makeLet(copies.back(), value));
  }
  return copies;
}

void assignAll(const Values& variables, const Values& values, Block& out) {
  Values held;
  for (std::size_t k = 0; k < variables.size(); ++k)
    held.push_back(values[k].isMutable() ? define(out, variables[k].name(), values[k]) : values[k]);
  for (std::size_t k = 0; k < variables.size(); ++k)
    out.push_back(makeAssign(variables[k], held[k]));
}

void rename(const Values& variables, const Values& replacements, ExprMap& map) {
  for (std::size_t k = 0; k < variables.size(); ++k) map[variables[k]] = replacements[k];
}

}  // namespace ndk::middle
