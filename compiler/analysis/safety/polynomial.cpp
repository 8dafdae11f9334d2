#include "compiler/analysis/safety/polynomial.h"

#include <algorithm>
#include <utility>

namespace ndk::safety {
namespace {

constexpr std::size_t kMaxTerms = 32;
/// Leaves room to add all the terms of a product.
constexpr Wide kMaxCoefficient = powerOfTwo(110);

std::uint64_t rankOf(ir::Expr atom) {
  return (std::uint64_t{!atom.isLaunchInvariant()} << 32) | atom.id();
}

}  // namespace

Wide greatestCommonDivisor(Wide a, Wide b) {
  while (b != 0) a = std::exchange(b, a % b);
  return magnitude(a);
}

std::optional<Monomial> Monomial::times(const Monomial& other) const {
  Monomial product;
  product.degree_ = degree_ + other.degree_;
  if (product.degree_ > atoms_.size()) return std::nullopt;
  std::ranges::merge(atoms(), other.atoms(), product.atoms_.begin(), std::greater(), rankOf,
                     rankOf);
  return product;
}

std::optional<Monomial> Monomial::without(ir::Expr atom) const {
  Monomial rest;
  bool found = false;
  for (const ir::Expr factor : atoms()) {
    if (factor == atom && !found) {
      found = true;
    } else {
      rest.atoms_.at(rest.degree_++) = factor;
    }
  }
  return found ? std::optional(rest) : std::nullopt;
}

bool Monomial::operator<(const Monomial& other) const {
  return std::ranges::lexicographical_compare(atoms(), other.atoms(), {}, rankOf, rankOf);
}

Polynomial::Polynomial(Wide constant) {
  if (constant != 0) terms_.push_back({Monomial(), constant});
}

Polynomial Polynomial::invalid() {
  Polynomial result;
  result.valid_ = false;
  return result;
}

Polynomial Polynomial::collected(std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return b.monomial < a.monomial; });
  std::size_t count = 0;
  for (const Term& term : terms) {
    if (count > 0 && terms[count - 1].monomial == term.monomial) {
      terms[count - 1].coefficient += term.coefficient;
    } else {
      terms[count++] = term;
    }
  }
  terms.resize(count);
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  const auto isHuge = [](const Term& term) {
    return magnitude(term.coefficient) > kMaxCoefficient;
  };
  if (terms.size() > kMaxTerms || std::ranges::any_of(terms, isHuge)) return invalid();
  Polynomial result;
  result.terms_ = std::move(terms);
  return result;
}

std::optional<Wide> Polynomial::constant() const {
  return valid_ && !top() ? std::optional(constantTerm()) : std::nullopt;
}

Wide Polynomial::constantTerm() const {
  return !terms_.empty() && terms_.back().monomial.atoms().empty() ? terms_.back().coefficient : 0;
}

ir::Expr Polynomial::top() const {
  if (terms_.empty() || terms_[0].monomial.atoms().empty()) return {};
  return terms_[0].monomial.atoms()[0];
}

bool Polynomial::mentions(ir::Expr atom) const {
  return std::ranges::any_of(
      terms_, [&](const Term& term) { return term.monomial.without(atom).has_value(); });
}

bool Polynomial::hasFactorsWithin(Wide limit) const {
  return std::ranges::all_of(terms_, [&](const Term& term) {
    return term.monomial.atoms().empty() || magnitude(term.coefficient) <= limit;
  });
}

Polynomial Polynomial::factorOf(ir::Expr atom) const {
  if (!valid_) return invalid();
  std::vector<Term> terms;
  for (const Term& term : terms_) {
    if (const auto rest = term.monomial.without(atom)) terms.push_back({*rest, term.coefficient});
  }
  return collected(std::move(terms));
}

Polynomial Polynomial::without(ir::Expr atom) const {
  Polynomial rest = *this;
  std::erase_if(rest.terms_,
                [&](const Term& term) { return term.monomial.without(atom).has_value(); });
  return rest;
}

Polynomial Polynomial::substituted(ir::Expr atom, const Polynomial& value) const {
  if (!mentions(atom)) return *this;
  return factorOf(atom).substituted(atom, value) * value + without(atom);
}

Polynomial Polynomial::tightened() const {
  Wide divisor = 0;
  for (const Term& term : terms_) {
    if (term.monomial.atoms().empty()) break;
    if (magnitude(term.coefficient) == 1) return *this;
    divisor = greatestCommonDivisor(divisor, term.coefficient);
  }
  if (divisor <= 1) return *this;
  std::vector<Term> terms = terms_;
  for (Term& term : terms) {
    term.coefficient = term.coefficient / divisor - (term.coefficient % divisor < 0 ? 1 : 0);
  }
  return collected(std::move(terms));
}

Polynomial operator+(const Polynomial& a, const Polynomial& b) {
  if (!a.valid_ || !b.valid_) return Polynomial::invalid();
  std::vector<Polynomial::Term> terms;
  terms.reserve(a.terms_.size() + b.terms_.size());
  terms.insert(terms.end(), a.terms_.begin(), a.terms_.end());
  terms.insert(terms.end(), b.terms_.begin(), b.terms_.end());
  return Polynomial::collected(std::move(terms));
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  if (!a.valid_ || !b.valid_) return Polynomial::invalid();
  std::vector<Polynomial::Term> terms;
  terms.reserve(a.terms_.size() * b.terms_.size());
  for (const auto& left : a.terms_) {
    for (const auto& right : b.terms_) {
      const auto monomial = left.monomial.times(right.monomial);
      Wide product = 0;
      if (!monomial || __builtin_mul_overflow(left.coefficient, right.coefficient, &product) ||
          product > kMaxCoefficient || product < -kMaxCoefficient) {
        return Polynomial::invalid();
      }
      terms.push_back({*monomial, product});
    }
  }
  return Polynomial::collected(std::move(terms));
}

Polynomial operator-(const Polynomial& a) {
  Polynomial negated = a;
  for (auto& term : negated.terms_) term.coefficient = -term.coefficient;
  return negated;
}

}  // namespace ndk::safety
