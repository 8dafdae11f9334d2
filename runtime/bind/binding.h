#pragma once

#include <array>
#include <vector>

#include "runtime/bind/call.h"

namespace ndk::rt {

/// Stands in for what a call leaves open, when a kernel is planned but not run.
struct Sketch {
  /// For each dummy, `:` dim and integer scalar that nothing gives. Unset, those are errors, but
  /// for scalars that the signature does not read, which are 1.
  std::optional<std::int64_t> size;
  std::optional<DType> type;  ///< For each generic that nothing gives.
  /// What `...` stands for if nothing says; each of its dims is `size`.
  int leadingRank = 1;
  std::optional<std::int64_t> unnamedSize;  ///< If set, it takes the place of `size` for `:` dims.
};

/// A call's arguments, matched against a signature. It refers to neither once it is made, but for
/// the address of a scalar that lies on a GPU.
struct Binding final : CallFacts {
  struct Value {
    DType type = DType::Float32;
    bool passed = false;
    int rank = 0;  ///< With all the leading dims.
    int misalignment = 0;
    /// As `SizeOp::Extent` and `SizeOp::Stride` give them. What was not passed is row-major.
    std::array<std::int64_t, kMaxRank> extents;
    std::array<std::int64_t, kMaxRank> strides;

    // Of a scalar input.
    bool onDevice = false;
    const void* address = nullptr;
    mutable std::optional<Bits> bits;  ///< Unset while it lies on the device, unread.

    Shape shape() const { return {extents.data(), static_cast<std::size_t>(rank)}; }
  };

  std::vector<Value> values;  ///< One for each parameter.
  std::vector<std::int64_t> dummies;
  std::vector<DType> generics;
  std::vector<std::int64_t> leading;
  std::vector<std::int64_t> steps;  ///< The variables that steps have set.
  int processors = 1;

  Device device;  ///< With `stream`, where scalars are fetched from.
  Stream stream = nullptr;
  mutable bool fetched = false;  ///< Some scalar has been.

  Wide fact(const SizeNode& leaf) const override;
};

/// Throws `ArgumentError` unless the arguments fit the signature. Reuses the memory of `binding`,
/// and leaves its `processors` alone.
void bind(const Signature& signature, const Call& call, const Placement& placement,
          Binding& binding);

/// Binds a call that will not run, and touches neither a device nor an array's elements, but for
/// scalars on the host. Any argument may be absent: such an array is row-major and aligned.
Binding imagine(const Signature& signature, const Call& call, const Sketch& sketch, int processors);

}  // namespace ndk::rt
