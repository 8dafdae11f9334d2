#pragma once

#include "compiler/analysis/safety/model.h"

namespace ndk::safety {

/// A bit for each axis.
using AxisMask = std::uint64_t;

enum class Verdict : std::uint8_t { No, Yes, Undecided };

/// Finds out whether two items can touch one element. `No` is certain; `Yes` is as exact as the
/// indices and conditions are affine.
class Overlap {
 public:
  explicit Overlap(Model& model) : model_(model) {}

  /// Whether `a` and `b` can name one element in two items that agree on the axes of `same` and
  /// differ on one of `differing`.
  Verdict between(const Access& a, const Access& b, AxisMask same, AxisMask differing);

  /// The axes on which two items must plainly agree, if any two of `accesses` name one element.
  AxisMask pinnedAxes(std::span<const Access* const> accesses);
  bool arePlainlyApart(const Access& a, const Access& b);

  /// True if every index is affine in the axes and loops, and none depends on data.
  bool isAffine(const Access& access);
  /// False if data, or anything else that is not affine, decide whether the access runs.
  bool runsPredictably(const Access& access) { return model_.domainOf(*access.region).isExact; }

 private:
  struct Index {
    Polynomial value;  ///< Equals the index modulo 2^64.
    bool mayWrap = false;
    /// Set if the index may leave its dim, and then names another element.
    ir::Boundary mode = ir::Boundary::None;
    /// Empty, or the index taken apart: `i * m + j` is `j` and `i` in radix `m`, if `0 <= j < m`.
    std::vector<Polynomial> digits;
    std::vector<ir::Expr> radices;
  };

  const std::vector<Index>& indicesOf(const Access& access);
  std::optional<std::vector<Polynomial>> digitsOf(const Access& access, const Index& index,
                                                  const std::vector<ir::Expr>& radices);
  bool wrapMatters(const Index& index) const;
  Set sameUnderModes(const Index& a, Affine left, const Index& b, Affine right,
                     const Affine& extent);
  Set sameElement(const Access& a, const Access& b);
  Affine axisOf(std::size_t axis, bool ofOtherItem);
  Set differOn(std::size_t axis);
  /// A domain leaves out only the values that a constant step skips. This adds, for other steps,
  /// that two values counted from one start are equal or at least a step apart.
  bool stepsRuleOut(Set pairs);

  Model& model_;
  std::unordered_map<const Access*, std::vector<Index>> indices_;
  std::map<std::pair<const Access*, const Access*>, Set> sameElements_;
};

}  // namespace ndk::safety
