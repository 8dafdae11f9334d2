#pragma once

#include "compiler/analysis/scans/recurrences.h"

namespace ndk::middle {

using Values = std::vector<ir::Expr>;

/// What a run of iterations does to a recurrence, whatever that held before. Its *parts* are the
/// values that the run leaves if it starts from the identity; then, where the kind needs them,
/// whether it made no reset, its factor, and a bound on how much any of it grows.
class Summary {
 public:
  Summary(Workspace& work, const Recurrence& recurrence);

  const Recurrence& recurrence() const { return recurrence_; }
  /// The parts for a run of no iterations.
  const Values& identity() const { return identity_; }

  /// Declares a variable for each part, as the identity. Makes `code`, which has the assignments of
  /// one iteration, update those in place of the recurrence's variables.
  Values record(ir::Block& code, ir::Block& declarations) const;

  /// The parts for the run `first` and then the run `second`.
  Values join(const Values& first, const Values& second, ir::Block& out) const;
  /// What the run `parts` makes of the variables' `values`. Each result reads no mutable variable
  /// but its own.
  Values apply(const Values& values, const Values& parts, ir::Block& out) const;
  /// False if that could differ from running the iterations by more than rounding.
  ir::Expr isFaithful(const Values& values, const Values& parts) const;

 private:
  std::size_t add(ir::Expr identity);
  void noteStep(const Recurrence::Step& step, const Values& parts, ir::Block& out) const;
  Values joinValues(const Values& first, const Values& second, ir::Block& out) const;
  ir::Expr scaled(ir::Expr value, const Values& parts) const;

  Recurrence recurrence_;
  Values identity_;
  /// The positions of the further parts, or 0 for those that there are not.
  std::size_t keeps_ = 0, factor_ = 0, growth_ = 0;
};

std::vector<Summary> summariesOf(Workspace& work, const std::vector<Recurrence>& recurrences);

/// Declares a mutable variable for each of `values`.
Values declareCopies(const Values& values, const std::string& name, ir::Block& out);
/// Sets all of `variables` at once.
void assignAll(const Values& variables, const Values& values, ir::Block& out);
/// Adds to `map` what replaces each of `variables`.
void rename(const Values& variables, const Values& replacements, ir::ExprMap& map);

}  // namespace ndk::middle
