#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/bind/binding.h"
#include "runtime/descriptor/evaluator.h"

namespace ndk::rt {

/// Where a size was seen, for messages.
struct Origin {
  enum class Kind : std::uint8_t { Nowhere, Dim, Shape, Name, Sketch };
  Kind kind = Kind::Nowhere;
  int parameter = 0;
  int position = 0;  ///< In the argument's shape, or in `shape=`.
};

/// Finds the dummies from the sizes that a call shows, and checks that those agree. Each function
/// throws `ArgumentError` at the first disagreement.
class DummySolver {
 public:
  /// The scalars of `binding` must be set. Its dummies are filled in as they become known.
  DummySolver(const Signature& signature, Binding& binding);

  void observeDim(const Dim& dim, std::int64_t size, Origin origin);
  void observeAxis(const Axis& axis, std::int64_t extent, Origin origin);
  void observeName(int dummy, std::int64_t value);

  /// Settles what had to wait, broadcast dims included. Dummies that are still unbound then get
  /// `fallback`, or are an error.
  void finish(std::optional<std::int64_t> fallback);

  // These need `finish`.
  Wide valueOf(SizeId size) { return evaluator_(size); }
  /// Nothing if the host cannot tell.
  std::optional<Wide> extentOf(const Axis& axis);
  /// Enforces what proofs assume: that no step of any size wraps, and dummies are under 2^62.
  void checkMagnitudes();
  /// Such as "`n-2` is 8 (`n` is 10, from dim 0 of `x`)".
  std::string explain(std::string_view text, Wide value, std::initializer_list<SizeId> sizes);

 private:
  /// `slope * dummy + offset`, or just `offset` if `dummy` is negative.
  struct Linear {
    int dummy = -1;
    Wide slope = 0;
    Wide offset = 0;
  };

  struct Observation {
    const Dim* dim = nullptr;  ///< Null if it is of an axis.
    const Axis* axis = nullptr;
    std::int64_t size = 0;
    Origin origin;
  };

  static std::optional<Linear> sum(const std::optional<Linear>& a, const std::optional<Linear>& b,
                                   Wide factor);
  std::optional<Linear> linearForm(SizeId size);
  std::optional<Linear> linearForm(const Axis& axis);
  bool isKnown(SizeId size);
  bool trySettle(const Observation& observation);
  void observe(const Observation& observation);
  void settleWaiting();
  void settleBroadcasts();
  [[noreturn]] void refuseMismatch(const Observation& observation, Wide expected);
  [[noreturn]] void refuseUnbound(std::size_t dummy);
  void collectLeaves(SizeId size, std::vector<SizeNode>& leaves) const;
  std::string describe(const Origin& origin) const;

  const Signature& signature_;
  Binding& binding_;
  Evaluator evaluator_;  ///< Asked only for sizes whose dummies are bound.
  std::vector<Origin> origins_;
  std::vector<Observation> waiting_;
  std::vector<Observation> broadcasts_;
};

}  // namespace ndk::rt
