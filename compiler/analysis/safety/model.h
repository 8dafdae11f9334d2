#pragma once

#include <memory>

#include "compiler/analysis/safety/accesses.h"
#include "compiler/analysis/safety/prover.h"
#include "compiler/analysis/safety/solver.h"

namespace ndk::safety {

/// A variable that a loop moves by a fixed amount in each iteration.
struct Induction {
  ir::Expr variable;  ///< Null if the loop has none.
  Polynomial first;
  Polynomial step;
};

/// The values of the sizes, axes and induction variables at which a region runs.
struct Domain {
  Set points;
  /// The region runs at every one of `points`. It never runs outside them.
  bool isExact = true;
  /// The induction variables whose ranges are affine, outermost first.
  std::vector<ir::Expr> inductions;
  ir::Expr proviso;
};

/// True if the bounds of `axis` use a variable that is no axis of `kernel`.
bool hasBoundsFromData(const ir::Kernel& kernel, const ir::Axis& axis);

/// What is known in each region of a kernel, worked out when it is first asked for.
class Model {
 public:
  Model(const ir::Kernel& kernel, const Accesses& accesses, Prover::Shared& shared, Solver& solver,
        Rigour rigour);

  const ir::Kernel& kernel() const { return kernel_; }
  const Accesses& accesses() const { return accesses_; }
  const Region& root() const { return accesses_.regions.front(); }
  Host& host() const { return shared_.host; }
  Solver& solver() const { return solver_; }
  Rigour rigour() const { return rigour_; }

  /// Ask questions of a child of this, so that they do not affect each other.
  const Prover* proverAt(const Region& region) { return &knowledgeOf(region).prover; }
  const Induction& inductionOf(const Region& region) { return knowledgeOf(region).induction; }
  /// Starts a question of the solver.
  const Domain& domainOf(const Region& region);

 private:
  struct Knowledge {
    Prover prover;
    Induction induction;
    std::optional<Domain> domain;
  };

  Knowledge& knowledgeOf(const Region& region);
  void assumeSignature(Prover& prover) const;
  const Domain& buildDomain(const Region& region);
  Domain rootDomain();
  Domain innerDomain(const Region& region, const Domain& outer);

  const ir::Kernel& kernel_;
  const Accesses& accesses_;
  Prover::Shared& shared_;
  Solver& solver_;
  Rigour rigour_;
  std::unordered_map<const Region*, std::unique_ptr<Knowledge>> knowledge_;
};

/// A kernel's accesses, and all that it takes to reason about them.
struct Models {
  explicit Models(const ir::Kernel& kernel) : Models(kernel, kernel) {}
  /// For a `kernel` made of a loop of `whole`. A loop's bounds may wrap, unlike a signature's.
  Models(const ir::Kernel& kernel, const ir::Kernel& whole)
      : accesses(collectAccesses(kernel)),
        host(whole),
        strict(kernel, accesses, shared, solver, Rigour::Strict),
        lenient(kernel, accesses, shared, solver, Rigour::Lenient) {}

  Accesses accesses;
  Host host;
  Solver solver{host};
  Prover::Shared shared{host};
  Model strict;
  Model lenient;
};

/// Writes values and conditions for the solver. Whatever is not quasi-affine in `induction
/// variables` and in launch-invariant values becomes an unknown that is only bounded.
class Translator {
 public:
  Translator(Prover& prover, Solver& solver, std::vector<ir::Expr> inductions)
      : prover_(prover),
        solver_(solver),
        inductions_(std::move(inductions)),
        known_(solver.everything()) {}

  Affine affine(const Polynomial& value);
  Set condition(ir::Expr expr);

  /// The bounds of the unknowns met so far.
  const Set& known() const { return known_; }
  /// False once such an unknown has been met.
  bool isExact() const { return isExact_; }

 private:
  Affine valueOf(ir::Expr expr) { return affine(prover_.value(expr)); }
  Affine monomial(const Monomial& product);
  std::optional<Affine> quasiAffine(ir::Expr atom);
  std::optional<Affine> withConstantOperand(ir::Expr atom, Wide operand);
  void addBounds(const Monomial& product, const Affine& unknown);
  Set translateCondition(ir::Expr expr);

  Prover& prover_;
  Solver& solver_;
  std::vector<ir::Expr> inductions_;
  Set known_;
  bool isExact_ = true;
  std::map<Monomial, Affine> monomials_;
  std::unordered_map<ir::Expr, Set> conditions_;
};

}  // namespace ndk::safety
