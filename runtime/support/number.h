#pragma once

#include <optional>
#include <string>

#include "runtime/support/types.h"

namespace ndk::rt {

/// A scalar as a caller gives it, before it meets a parameter's type.
struct Number {
  enum class Kind : std::uint8_t { Integer, Real, Complex };
  Kind kind = Kind::Integer;
  Wide integer = 0;  ///< A bool is 0 or 1.
  double real = 0;
  double imag = 0;

  static Number ofInteger(Wide value) { return {Kind::Integer, value, 0, 0}; }
  static Number ofReal(double value) { return {Kind::Real, 0, value, 0}; }
  static Number ofComplex(double real, double imag) { return {Kind::Complex, 0, real, imag}; }
};

/// Rounds `number` to a float type. Gives nothing if it does not fit an integer type or `bool`
/// exactly, or if an imaginary part would be lost.
std::optional<Bits> convert(const Number& number, DType type);

/// Reads the element at a host address, which need not be aligned.
Bits loadElement(const void* address, DType type);

std::string toString(const Number& number);
std::string toString(Wide value);

}  // namespace ndk::rt
