#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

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

/// The size of one element, in bytes.
constexpr int sizeOf(DType type) {
  constexpr int kSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return kSizes[static_cast<int>(type)];
}

/// The type's name in the kernel language, such as "float32".
std::string_view nameOf(DType type);

/// The inverse of `nameOf`.
std::optional<DType> dtypeNamed(std::string_view name);

}  // namespace ndk
