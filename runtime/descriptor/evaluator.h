#pragma once

#include <vector>

#include "runtime/descriptor/size_expr.h"

namespace ndk::rt {

/// Exact while the result is within 2^127 of zero, and saturating beyond.
Wide saturatingAdd(Wide a, Wide b);
Wide saturatingMul(Wide a, Wide b);

/// Evaluates many sizes of one call, each node once.
class Evaluator {
 public:
  /// Forgets every value. Both arguments must outlive the evaluations.
  void reset(const Sizes& sizes, const CallFacts& call);
  /// Forgets the values that depend on a `SizeOp::Step`.
  void forgetSteps();

  Wide operator()(SizeId id);
  /// Whether a value that is known rests on a `SizeOp::Step`.
  bool isStepped(SizeId id) const { return states_[id] == State::Stepped; }

 private:
  enum class State : std::uint8_t { Unknown, Fixed, Stepped };

  Wide compute(const SizeNode& node);

  const Sizes* sizes_ = nullptr;
  const CallFacts* call_ = nullptr;
  std::vector<State> states_;
  std::vector<Wide> values_;
  std::vector<SizeId> stepped_;
  bool sawStep_ = false;  ///< By the node being computed.
};

}  // namespace ndk::rt
