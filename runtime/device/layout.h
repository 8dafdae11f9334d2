#pragma once

#include <array>

#include "runtime/support/array_ref.h"

/// Where the elements of an array lie.
namespace ndk::rt {

using Dims = std::array<std::int64_t, kMaxRank>;

/// No array holds this many bytes, and no kernel has this many items.
constexpr Wide kSizeLimit = Wide{1} << 62;

inline Shape shapeOf(const ArrayRef& array) {
  return {array.shape, static_cast<std::size_t>(array.rank)};
}

/// The address of the first element, modulo 16.
inline int misalignmentOf(const ArrayRef& array) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(array.data) % 16);
}

/// Kernels load an element, a complex one too, with one aligned access.
inline bool isAligned(const ArrayRef& array) {
  return misalignmentOf(array) % sizeOf(array.type) == 0;
}

/// Saturates.
Wide countOf(Shape shape);

Dims rowMajorStrides(Shape shape);

/// The array's own strides, or row-major ones if it has none.
Dims stridesOf(const ArrayRef& array);

/// Positive strides that leave no gaps, with the dims in the order that they have in `array`.
Dims packedStrides(const ArrayRef& array);

/// The bytes from `begin` up to `end` hold every element. Both count from the first element, and
/// both are 0 for an empty array.
struct ByteRange {
  Wide begin = 0;
  Wide end = 0;
};

ByteRange rangeOf(const ArrayRef& array);

/// The bytes that hold the elements of an array, whose strides need not be whole elements.
class Footprint {
 public:
  explicit Footprint(const ArrayRef& array);
  /// A stride of 1 is a step of `strideBytes`.
  Footprint(const void* data, int elementBytes, Shape shape, const std::int64_t* strides,
            int strideBytes);

  /// Whether they share a byte. Exact, but for layouts so tangled that it gives up and says they
  /// do. Devices share one space of addresses, and managed memory can be named as either's.
  bool mayOverlap(const Footprint& other) const;

  /// Whether two elements share a byte, with the same proviso.
  bool mayOverlapItself() const;

 private:
  /// A dim of more than one element.
  struct Run {
    Wide stride;  ///< In bytes, and not negative.
    Wide last;
  };

  std::span<const Run> runs() const { return std::span(runs_).first(count_); }
  /// The largest power of two that divides the size of an element, and every stride.
  int grain() const;

  int elementBytes_;
  std::array<Run, kMaxRank> runs_;  ///< From the smallest stride to the largest.
  std::size_t count_ = 0;
  Wide begin_ = 0;  ///< An address, as is the next. They are equal for an empty array.
  Wide end_ = 0;
};

inline bool mayOverlap(const ArrayRef& a, const ArrayRef& b) {
  return Footprint(a).mayOverlap(Footprint(b));
}

inline bool mayOverlapItself(const ArrayRef& array) {
  return array.strides != nullptr && Footprint(array).mayOverlapItself();
}

/// A copy between two arrays of one shape, in as few dims as it can have: at least one, with the
/// smallest stride of the destination first.
struct StridedCopy {
  char* to = nullptr;
  const char* from = nullptr;
  std::int64_t elementSize = 0;
  std::int64_t count = 0;
  int rank = 0;
  Dims extents{};
  Dims toStrides{};  ///< In bytes, as are the next.
  Dims fromStrides{};

  bool isOneBlock() const {
    return rank == 1 && toStrides[0] == elementSize && fromStrides[0] == elementSize;
  }
};

StridedCopy describeCopy(const ArrayRef& to, const ArrayRef& from);

}  // namespace ndk::rt
