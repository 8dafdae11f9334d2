#pragma once

#include <cstdint>
#include <vector>

#include "runtime/support/types.h"

namespace ndk::rt {

/// The integer expressions that the host evaluates for a call: sizes, guards, grids and checks.
/// Arithmetic is exact (128 bits, saturating), and division by zero gives 0.
/// The values are stored in compiled objects: add new ones at the end.
enum class SizeOp : std::uint8_t {
  Constant,  ///< `a`
  // Facts of the call.
  Dummy,     ///< The value of dummy `a`.
  Scalar,    ///< The integer or bool scalar input `a`; fetched if it lies on the device.
  OnDevice,  ///< 1 if scalar input `a` is to be read through its pointer.
  Extent,    ///< Dim `b` of parameter `a`, counting the leading dims, after broadcasting.
  Stride,    ///< Likewise, in elements. It is 0 for every dim of extent 1 and every broadcast dim.
  Misalignment,  ///< The address of the first element of parameter `a`, modulo 16.
  Generic,       ///< The `DType` bound to generic `a`.
  LeadingRank,   ///< How many dims `...` stands for.
  Leading,       ///< The extent of leading dim `a`.
  Step,          ///< Variable `a`, which steps change as the call runs.
  Processors,    ///< A GPU's multiprocessors (2 in `cuda-sim`), or the CPU's threads.
  // Operations on the nodes `a`, `b` and `c`.
  Add,
  Sub,
  Mul,
  Div,  ///< Truncates.
  Rem,
  FloorDiv,
  Mod,
  Min,
  Max,
  Shl,
  Shr,
  And,  ///< Bitwise, so logical on 0 and 1.
  Or,
  Xor,
  Eq,
  Ne,
  Lt,
  Le,
  Select,
  Wrap,  ///< Node `a`, wrapped into the range of the integer `DType` `b`.
};

/// An index into `Sizes`.
using SizeId = std::int32_t;
constexpr SizeId kNoSize = -1;

struct SizeNode {
  SizeOp op = SizeOp::Constant;
  std::int64_t a = 0;
  std::int32_t b = 0;
  std::int32_t c = 0;

  bool operator==(const SizeNode&) const = default;
};

/// A node's operands come before it.
using Sizes = std::vector<SizeNode>;

/// What is known of one call once its arguments are bound.
class CallFacts {
 public:
  virtual ~CallFacts() = default;
  /// The value of a node from `Dummy` to `Processors`. A dim that the call lacks gives 0.
  virtual Wide fact(const SizeNode& leaf) const = 0;
};

/// Evaluates only the nodes that `id` needs, and only the chosen side of a `Select`.
Wide evaluate(const Sizes& sizes, SizeId id, const CallFacts& call);

}  // namespace ndk::rt
