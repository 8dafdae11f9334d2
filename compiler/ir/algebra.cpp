#include "compiler/ir/algebra.h"

#include <algorithm>

namespace ndk::ir {
namespace {

/// A product that would expand to more than this stays an atom.
constexpr std::size_t kMaxTerms = 48;
constexpr std::size_t kMaxDegree = 18;

bool byId(Expr a, Expr b) { return a.id() < b.id(); }

bool isRingOperation(Expr expr) {
  const Op op = expr.op();
  return expr.type() == Type::Int64 &&
         (op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Neg);
}

void addTerm(Polynomial& sum, const Monomial& monomial, std::int64_t a, std::int64_t b) {
  const auto product = static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
  std::int64_t& coefficient = sum[monomial];
  coefficient = static_cast<std::int64_t>(static_cast<std::uint64_t>(coefficient) + product);
  if (coefficient == 0) sum.erase(monomial);
}

std::size_t degreeOf(const Polynomial& polynomial) {
  std::size_t degree = 0;
  for (const auto& [monomial, coefficient] : polynomial) degree = std::max(degree, monomial.size());
  return degree;
}

Polynomial product(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  for (const auto& [left, x] : a) {
    for (const auto& [right, y] : b) {
      Monomial both;
      std::ranges::merge(left, right, std::back_inserter(both), byId);
      addTerm(result, both, x, y);
    }
  }
  return result;
}

}  // namespace

bool MonomialOrder::operator()(const Monomial& a, const Monomial& b) const {
  // The empty monomial comes last, so that a constant is the outermost addend.
  if (a.empty() || b.empty()) return !a.empty();
  return std::ranges::lexicographical_compare(a, b, byId);
}

Algebra::Algebra(Context& context)
    : context_(context),
      canonical_([this](Expr node) { return isRingOperation(node) ? build(expand(node)) : node; }) {
}

const Polynomial& Algebra::expand(Expr expr) {
  if (const auto found = expanded_.find(expr); found != expanded_.end()) return found->second;
  Polynomial result = combine(expr);
  return expanded_[expr] = std::move(result);
}

Polynomial Algebra::combine(Expr expr) {
  Polynomial result;
  if (const auto value = expr.integer()) {
    addTerm(result, {}, *value, 1);
    return result;
  }
  if (!isRingOperation(expr)) return {{{expr}, 1}};
  const Polynomial& first = expand(expr[0]);
  const Polynomial& last = expand(expr.operands().back());
  if (expr.op() == Op::Mul) {
    const bool tooLarge =
        first.size() * last.size() > kMaxTerms || degreeOf(first) + degreeOf(last) > kMaxDegree;
    return tooLarge ? Polynomial{{{expr}, 1}} : product(first, last);
  }
  if (expr.op() != Op::Neg) result = first;
  for (const auto& [monomial, coefficient] : last) {
    addTerm(result, monomial, coefficient, expr.op() == Op::Add ? 1 : -1);
  }
  return result;
}

Expr Algebra::sumOfTerms(const Polynomial& polynomial) {
  Expr sum = context_.integer(0);
  for (const auto& [monomial, coefficient] : polynomial) {
    Expr term = context_.integer(1);
    for (const Expr atom : monomial) term = term * atom;
    sum = coefficient == -1 && !monomial.empty() ? sum - term : sum + term * coefficient;
  }
  return sum;
}

std::vector<std::pair<Monomial, Expr>> Algebra::byVaryingPart(const Polynomial& polynomial) {
  std::map<Monomial, Polynomial, MonomialOrder> groups;
  for (const auto& [monomial, coefficient] : polynomial) {
    Monomial varying, invariant;
    for (const Expr atom : monomial)
      (atom.isLaunchInvariant() ? invariant : varying).push_back(atom);
    groups[varying][invariant] = coefficient;
  }
  std::vector<std::pair<Monomial, Expr>> result;
  for (const auto& [varying, factor] : groups) result.emplace_back(varying, sumOfTerms(factor));
  return result;
}

Expr Algebra::build(const Polynomial& polynomial) {
  Polynomial rest = polynomial;
  const auto constant = rest.extract(Monomial{});
  Expr sum = context_.integer(0);
  for (const auto& [varying, factor] : byVaryingPart(rest)) {
    Expr term = context_.integer(1);
    for (const Expr atom : varying) term = term * atom;
    sum = sum + term * factor;
  }
  return constant ? sum + constant.mapped() : sum;
}

SplitIndex Algebra::split(Expr expr) {
  Polynomial polynomial = polynomialOf(expr);
  const auto constant = polynomial.extract(Monomial{});
  return {build(polynomial), constant ? constant.mapped() : 0};
}

std::optional<std::int64_t> Algebra::distance(Expr a, Expr b) { return canonical(a - b).integer(); }

Expr Algebra::strideOf(Expr expr, Expr variable) {
  Polynomial result;
  for (const auto& [monomial, coefficient] : polynomialOf(expr)) {
    Monomial rest = monomial;
    const auto count = std::erase(rest, variable);
    if (count > 1 || std::ranges::any_of(rest, [&](Expr a) { return mentions(a, variable); })) {
      return {};
    }
    if (count == 1) addTerm(result, rest, coefficient, 1);
  }
  return build(result);
}

}  // namespace ndk::ir
