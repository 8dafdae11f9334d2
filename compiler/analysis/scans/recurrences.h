#pragma once

#include <optional>
#include <vector>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Carried variables for which any run of iterations has a short summary, and the summaries of two
/// runs can be joined. An assignment that ignores the old value is a *reset*; any kind may have
/// some.
struct Recurrence {
  enum class Kind : std::uint8_t {
    Last,    ///< It is only ever reset.
    Fold,    ///< `s = s combine e`
    Linear,  ///< `s = a * s + b`
    Search,  ///< `if (e < best) { best = e; at = j; }`, in which each win is a reset.
    User,    ///< `s = f(s, e)`
  };

  /// An assignment to the first variable. Its expressions are to be evaluated just before it.
  struct Step {
    ir::Expr keeps;   ///< False where it is a reset.
    ir::Expr factor;  ///< `Linear`: the `a`.
  };

  Kind kind = Kind::Last;
  /// One; or of a `Search`, the key and what is kept with it; or the components of a `User`.
  std::vector<ir::Expr> variables;
  std::vector<Step> steps;                 ///< In the order of the text.
  ir::Combine combine = ir::Combine::Add;  ///< Of a `Fold`. `Min` or `Max` for a `Search`.
  bool takesLastOfTies = false;            ///< `Search`
  bool isProduct = false;                  ///< `Linear`, with no `b`.
  int userOperator = -1;
  bool isOnRight = false;  ///< `User`: it is `s = f(e, s)`.
  /// A float sum whose values before and after a step are both read, as in a compensated sum or a
  /// test for a crossing. Those must differ by just that step.
  bool isReadAcrossStep = false;

  bool resets() const;
  /// True if regrouping may change how it rounds.
  bool rounds() const;
  /// True if it rounds, and may have a factor above 1, which would magnify that.
  bool needsGuard() const;
};

/// Recurrences in the order in which they can be found: each depends only on earlier levels.
using Levels = std::vector<std::vector<Recurrence>>;

/// Empty unless every variable that `loop` carries belongs to a recurrence.
std::optional<Levels> recurrencesOf(const ir::Stmt& loop);

}  // namespace ndk::middle
