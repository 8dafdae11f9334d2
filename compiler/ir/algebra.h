#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "compiler/ir/traverse.h"

namespace ndk::ir {

/// A product of `int64` expressions that are not sums or products themselves, in order of id.
using Monomial = std::vector<Expr>;

struct MonomialOrder {
  bool operator()(const Monomial& a, const Monomial& b) const;
};

/// A sum of monomials with coefficients that are not 0. It wraps as `int64` does, so it is exact.
using Polynomial = std::map<Monomial, std::int64_t, MonomialOrder>;

/// An index as the sum of a constant and everything else.
struct SplitIndex {
  Expr base;
  std::int64_t constant = 0;
};

/// Gives `int64` index arithmetic one spelling, so that equal offsets are the same node, the
/// offsets of neighbours differ by a constant, and a flattened index cancels against its strides.
class Algebra {
 public:
  explicit Algebra(Context& context);

  Expr canonical(Expr expr) { return canonical_(expr); }
  const Polynomial& polynomialOf(Expr expr) { return expand(canonical(expr)); }
  SplitIndex split(Expr expr);
  /// `a - b`, if that is a constant.
  std::optional<std::int64_t> distance(Expr a, Expr b);
  /// How much `expr` grows when `variable` grows by 1; null unless that is the same everywhere.
  Expr strideOf(Expr expr, Expr variable);

  /// For each product of atoms that change within a launch, the launch-invariant factor it has.
  std::vector<std::pair<Monomial, Expr>> byVaryingPart(const Polynomial& polynomial);

 private:
  const Polynomial& expand(Expr expr);
  Polynomial combine(Expr expr);
  Expr build(const Polynomial& polynomial);
  Expr sumOfTerms(const Polynomial& polynomial);

  Context& context_;
  Rewriter canonical_;
  std::unordered_map<Expr, Polynomial> expanded_;
};

}  // namespace ndk::ir
