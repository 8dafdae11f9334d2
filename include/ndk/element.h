#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "ndk/dtype.h"

namespace ndk {

/// The bits of a half-precision element. Arithmetic on them is left to kernels.
struct float16 {
  std::uint16_t bits;
};
struct bfloat16 {
  std::uint16_t bits;
};

/// The element type that the C++ type `T` stands for.
template <class T>
constexpr DType dtype_of() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Plain, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_integral_v<Plain> && sizeof(T) <= 8) {
    const DType narrowest = std::is_signed_v<T> ? DType::Int8 : DType::UInt8;
    return static_cast<DType>(static_cast<int>(narrowest) + (sizeof(T) == 8 ? 3 : sizeof(T) / 2));
  } else if constexpr (std::is_same_v<Plain, float16>) {
    return DType::Float16;
  } else if constexpr (std::is_same_v<Plain, bfloat16>) {
    return DType::BFloat16;
  } else if constexpr (std::is_same_v<Plain, float>) {
    return DType::Float32;
  } else if constexpr (std::is_same_v<Plain, double>) {
    return DType::Float64;
  } else if constexpr (std::is_same_v<Plain, std::complex<float>>) {
    return DType::Complex64;
  } else {
    static_assert(std::is_same_v<Plain, std::complex<double>>, "no kernel has this element type");
    return DType::Complex128;
  }
}

}  // namespace ndk
