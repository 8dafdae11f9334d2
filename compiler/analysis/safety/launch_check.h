#pragma once

#include "compiler/analysis/safety/model.h"

namespace ndk::safety {

/// The question whether `index`, at `access`, lies in `[0, extent)`.
struct BoundsQuestion {
  const Access& access;
  ir::Expr index;
  ir::Expr extent;
};

/// An exact answer, wherever `proviso` holds.
struct BoundsAnswer {
  enum class Kind : std::uint8_t {
    Unknown,
    AlwaysInside,
    DependsOnSizes,
    TooLow,
    TooHigh,
    Outside
  };

  Kind kind = Kind::Unknown;
  ir::Expr proviso;
  /// Where it is not always inside: null, or the size expression for whether all items stay inside.
  ir::Expr holds;
  /// Where `holds` is false: the induction variables of an item that does not.
  ir::ExprMap witness;

  /// Some item fails at every size at which the access runs.
  bool alwaysFails() const { return kind >= Kind::TooLow; }
};

/// For an index that is linear in loops with launch-invariant bounds, such as `i * m + j`: its
/// extremes lie at the corners of the box that they span.
BoundsAnswer answerByCorners(Model& model, const BoundsQuestion& question);

/// For quasi-affine indices, conditions and loop bounds. `holds` is found only on request.
BoundsAnswer answerBySolver(Model& model, const BoundsQuestion& question, bool wantsCheck);

/// For any index that does not depend on data, such as `i * i`: checks of the first and the last
/// item alone. They refuse no safe call, but may let an unsafe one through.
std::vector<BoundsAnswer> probeEnds(Host& host, const BoundsQuestion& question);

}  // namespace ndk::safety
