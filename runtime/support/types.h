#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ndk/dtype.h"

namespace ndk {

constexpr int kMaxRank = 16;

/// The size of one element, in bytes.
constexpr int sizeOf(DType type) {
  constexpr int kSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return kSizes[static_cast<int>(type)];
}

/// The type's name in the kernel language, such as "float32".
std::string_view nameOf(DType type);

/// The inverse of `nameOf`.
std::optional<DType> dtypeNamed(std::string_view name);

constexpr bool isSigned(DType type) { return type >= DType::Int8 && type <= DType::Int64; }
constexpr bool isUnsigned(DType type) { return type >= DType::UInt8 && type <= DType::UInt64; }
/// False for `bool`.
constexpr bool isInteger(DType type) { return isSigned(type) || isUnsigned(type); }
constexpr bool isIntegral(DType type) { return isInteger(type) || type == DType::Bool; }
constexpr bool isHalf(DType type) { return type == DType::Float16 || type == DType::BFloat16; }
/// True for the half types, false for the complex ones.
constexpr bool isFloat(DType type) { return type >= DType::Float16 && type <= DType::Float64; }
constexpr bool isComplex(DType type) { return type >= DType::Complex64; }
constexpr int bitsOf(DType type) { return 8 * sizeOf(type); }

/// The type of a complex number's parts; any other type is its own.
constexpr DType partOf(DType type) {
  if (!isComplex(type)) return type;
  return type == DType::Complex64 ? DType::Float32 : DType::Float64;
}

/// The type that values of `type` are computed and accumulated in.
constexpr DType computeTypeOf(DType type) { return isHalf(type) ? DType::Float32 : type; }

/// Of a float or complex type.
constexpr DType doublePrecisionOf(DType type) {
  return isComplex(type) ? DType::Complex128 : DType::Float64;
}

/// Holds every value of every integer type.
__extension__ using Wide = __int128;

/// The least and greatest value of an integer type or of `bool`.
constexpr Wide minOf(DType type) { return isSigned(type) ? -(Wide{1} << (bitsOf(type) - 1)) : 0; }
constexpr Wide maxOf(DType type) {
  if (type == DType::Bool) return 1;
  return (Wide{1} << (bitsOf(type) - (isSigned(type) ? 1 : 0))) - 1;
}

/// One value of some type. Integers are sign- or zero-extended to 64 bits and `bool` is 0 or 1;
/// floats are their bit pattern, zero-extended. `imag` is 0 unless the type is complex.
struct Bits {
  std::uint64_t real = 0;
  std::uint64_t imag = 0;

  bool operator==(const Bits&) const = default;
};

}  // namespace ndk
