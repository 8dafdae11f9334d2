#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "compiler/ir/expr.h"

namespace ndk::safety {

/// A product of atoms: integer expressions that are not taken apart, each standing for the value
/// that the kernel computes for it. Atoms are ranked so that each comes after its operands and
/// after everything launch-invariant; the highest is first.
class Monomial {
 public:
  Monomial() = default;
  explicit Monomial(ir::Expr atom) : atoms_{atom}, degree_(1) {}

  std::span<const ir::Expr> atoms() const { return {atoms_.data(), degree_}; }
  bool isLaunchInvariant() const { return degree_ == 0 || atoms_[0].isLaunchInvariant(); }
  /// The atom, if there is exactly one.
  ir::Expr single() const { return degree_ == 1 ? atoms_[0] : ir::Expr(); }

  /// Nothing if the degree would be too high.
  std::optional<Monomial> times(const Monomial& other) const;
  /// Nothing if `atom` is not a factor.
  std::optional<Monomial> without(ir::Expr atom) const;

  bool operator==(const Monomial&) const = default;
  bool operator<(const Monomial& other) const;

 private:
  std::array<ir::Expr, 6> atoms_;
  std::size_t degree_ = 0;
};

/// A polynomial over the integers. One that grows too large becomes invalid, as does everything
/// computed from it; nothing can be proved of it.
class Polynomial {
 public:
  struct Term {
    Monomial monomial;
    Wide coefficient = 0;

    bool operator==(const Term&) const = default;
  };

  Polynomial() = default;
  Polynomial(Wide constant);
  explicit Polynomial(ir::Expr atom) : terms_{{Monomial(atom), 1}} {}

  bool isValid() const { return valid_; }
  /// The highest first, so a constant term is last.
  const std::vector<Term>& terms() const { return terms_; }
  std::optional<Wide> constant() const;
  Wide constantTerm() const;
  /// The highest atom, or null.
  ir::Expr top() const;
  bool isLaunchInvariant() const { return !top() || top().isLaunchInvariant(); }
  bool mentions(ir::Expr atom) const;
  /// True if no coefficient but the constant term exceeds `limit` in magnitude.
  bool hasFactorsWithin(Wide limit) const;

  /// The polynomial is `factorOf(atom) * atom + without(atom)`.
  Polynomial factorOf(ir::Expr atom) const;
  Polynomial without(ir::Expr atom) const;
  Polynomial substituted(ir::Expr atom, const Polynomial& value) const;
  /// Has the smallest coefficients, and is negative exactly where this is.
  Polynomial tightened() const;

  bool operator==(const Polynomial&) const = default;
  friend Polynomial operator+(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator-(const Polynomial& a);
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + -b; }

 private:
  static Polynomial invalid();
  static Polynomial collected(std::vector<Term> terms);

  std::vector<Term> terms_;
  bool valid_ = true;
};

constexpr Wide magnitude(Wide value) { return value < 0 ? -value : value; }
constexpr Wide powerOfTwo(int exponent) { return Wide{1} << exponent; }
Wide greatestCommonDivisor(Wide a, Wide b);

}  // namespace ndk::safety
