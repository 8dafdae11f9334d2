#pragma once

#include <cstdint>

namespace ndk {

/// An element type. The values are stored in compiled objects and never change.
enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

}  // namespace ndk
