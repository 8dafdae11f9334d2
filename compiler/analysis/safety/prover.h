#pragma once

#include <deque>

#include "compiler/analysis/safety/host.h"

namespace ndk::safety {

enum class Rigour : std::uint8_t {
  Strict,
  /// May take for granted that 32- and 64-bit arithmetic stays far from overflow, where the host
  /// can test that: see `Prover::proviso`.
  Lenient,
  /// Also that a divisor is positive. Ordinary calls can break this, so no verdict may rest on it.
  Hopeful,
};

/// Proves inequalities between polynomials by symbolic intervals: it replaces the highest atom by
/// one of its bounds until a constant is left. It may miss a truth, but never proves a falsehood.
class Prover {
 public:
  /// What all provers of one kernel share.
  struct Shared {
    Host& host;
    std::int64_t stepsLeft = 2'000'000;
    int stepsLeftInProof = 0;
    int openProofs = 0;
  };

  Prover(Shared& shared, Rigour rigour);
  /// Knows what `parent` knows, which must outlive it and stay as it is.
  explicit Prover(const Prover* parent);
  Prover(const Prover* parent, Rigour rigour) : Prover(parent) { rigour_ = rigour; }
  Prover(const Prover&) = delete;

  Host& host() const { return shared_.host; }

  /// Equals the value of `expr` modulo 2 to its width, so it is that value wherever it lies in
  /// the range of the type.
  Polynomial congruent(ir::Expr expr) { return expand(expr, true); }
  /// Likewise, but also takes apart what an assumption speaks of as an atom.
  Polynomial fullyExpanded(ir::Expr expr) { return expand(expr, false); }
  /// Equals the value of `expr`. Arithmetic that may wrap is an atom.
  Polynomial value(ir::Expr expr);
  bool fits(const Polynomial& value, DType type);

  /// Facts and goals are of the form `polynomial >= 0`.
  void assume(const Polynomial& fact);
  void assume(ir::Expr condition, bool truth);
  bool proves(const Polynomial& goal);
  /// A size expression under which `goal` holds, or null.
  ir::Expr sufficient(const Polynomial& goal);
  /// The facts whose highest atom is `atom`.
  std::vector<const Polynomial*> factsAbout(ir::Expr atom);

  /// The size expression that all results so far rest on; always true if `Rigour::Strict`.
  ir::Expr proviso() const { return proviso_; }
  void restOn(ir::Expr proviso) { proviso_ = proviso_ & proviso; }

 private:
  // From expressions to polynomials and facts, in prover_values.cpp.
  Polynomial expand(ir::Expr expr, bool keepAssumed);
  Polynomial expandOperation(ir::Expr expr, bool keepAssumed);
  bool isAssumedAtom(ir::Expr expr) const;
  void assumeComparison(ir::Expr comparison, bool truth);
  void define(ir::Expr atom);
  void defineQuotient(ir::Expr atom, const Polynomial& divisor, bool roundsDown);
  void defineRemainder(ir::Expr atom);
  void defineBitwise(ir::Expr atom);
  bool provesPositiveDivisor(const Polynomial& divisor);

  // Facts and proofs, in prover.cpp.
  bool record(const Polynomial& fact);
  void assumeWithConsequences(const Polynomial& fact, int depth);
  std::vector<const Polynomial*> recordedAbout(ir::Expr atom) const;
  ir::Expr search(const Polynomial& goal, bool mayLeaveCondition);
  ir::Expr conditionOnSizes(const Polynomial& goal);
  ir::Expr eliminateTop(const Polynomial& goal, bool mayLeaveCondition);
  ir::Expr eliminateWith(const Polynomial& goal, const Polynomial& fact, bool mayLeaveCondition);
  ir::Expr splitCases(const Polynomial& goal, bool mayLeaveCondition);

  Shared& shared_;
  const Prover* parent_ = nullptr;
  Rigour rigour_;
  ir::Expr proviso_;
  std::deque<Polynomial> facts_;
  std::unordered_map<ir::Expr, std::vector<const Polynomial*>> factsByTop_;
  ir::ExprSet assumedAtoms_;
  ir::ExprSet defined_;
  std::array<ir::ExprSet, 2> assumedConditions_;
  std::array<std::unordered_map<ir::Expr, Polynomial>, 2> expansions_;
  std::unordered_map<ir::Expr, Polynomial> values_;
};

}  // namespace ndk::safety
