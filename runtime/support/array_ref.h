#pragma once

#include <cstdint>
#include <span>

#include "ndk/device.h"
#include "runtime/support/types.h"

namespace ndk::rt {

using Shape = std::span<const std::int64_t>;

/// An array that someone else owns, as they do its `shape` and `strides`.
struct ArrayRef {
  void* data = nullptr;  ///< The first element.
  DType type = DType::Float32;
  bool readOnly = false;
  /// Has no say in where a kernel runs, and is copied there if need be: a converted list, say.
  bool portable = false;
  int rank = 0;
  Device device;
  const std::int64_t* shape = nullptr;
  const std::int64_t* strides = nullptr;  ///< In elements. Null means row-major.
};

}  // namespace ndk::rt
