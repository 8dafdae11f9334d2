#include "runtime/support/number.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

namespace ndk::rt {
namespace {

/// The bits of the nearest 16-bit float that has `fraction` bits after the point; ties go to even.
std::uint64_t roundToHalf(long double value, int fraction) {
  const int bias = (1 << (14 - fraction)) - 1;
  const std::uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  const std::uint64_t infinity = static_cast<std::uint64_t>(2 * bias + 1) << fraction;
  if (std::isnan(value)) return sign | infinity | 1U << (fraction - 1);
  if (std::isinf(value)) return sign | infinity;
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  // The leading 1, and a carry out of the fraction, each add 1 to the stored exponent.
  const auto digits =
      static_cast<std::uint64_t>(std::rint(std::scalbn(std::fabs(value), fraction - exponent)));
  const auto stored = static_cast<std::uint64_t>(exponent + bias - 1) << fraction;
  return sign | std::min(stored + digits, infinity);
}

template <class Value>
std::uint64_t roundTo(Value value, DType type) {
  switch (type) {
    case DType::Float32: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case DType::Float64: return std::bit_cast<std::uint64_t>(static_cast<double>(value));
    default: return roundToHalf(static_cast<long double>(value), type == DType::Float16 ? 10 : 7);
  }
}

std::optional<Bits> convertToInteger(const Number& number, DType type) {
  Wide value = number.integer;
  if (number.kind != Number::Kind::Integer) {
    if (!(std::fabs(number.real) < 0x1p65) || std::trunc(number.real) != number.real) return {};
    value = static_cast<Wide>(number.real);
  }
  if (value < minOf(type) || value > maxOf(type)) return {};
  return Bits{static_cast<std::uint64_t>(value), 0};
}

std::string shortest(double value) {
  char buffer[32];
  return {buffer, std::to_chars(buffer, buffer + sizeof buffer, value).ptr};
}

}  // namespace

std::optional<Bits> convert(const Number& number, DType type) {
  const bool hasImag = number.kind == Number::Kind::Complex;
  if (hasImag && number.imag != 0 && !isComplex(type)) return {};
  if (type == DType::Bool || isInteger(type)) return convertToInteger(number, type);
  const DType part = partOf(type);
  if (number.kind == Number::Kind::Integer) return Bits{roundTo(number.integer, part), 0};
  return Bits{roundTo(number.real, part),
              hasImag && isComplex(type) ? roundTo(number.imag, part) : 0};
}

Bits loadElement(const void* address, DType type) {
  static_assert(std::endian::native == std::endian::little);
  const int size = sizeOf(partOf(type));
  Bits bits;
  std::memcpy(&bits.real, address, size);
  if (isComplex(type)) std::memcpy(&bits.imag, static_cast<const char*>(address) + size, size);
  if (type == DType::Bool) bits.real = bits.real != 0;
  if (isSigned(type)) {
    const int unused = 64 - 8 * size;
    bits.real = static_cast<std::int64_t>(bits.real << unused) >> unused;
  }
  return bits;
}

std::string toString(const Number& number) {
  if (number.kind == Number::Kind::Integer) return toString(number.integer);
  if (number.kind == Number::Kind::Real) return shortest(number.real);
  return shortest(number.real) + (std::signbit(number.imag) ? "" : "+") + shortest(number.imag) +
         "j";
}

std::string toString(Wide value) {
  std::string text;
  for (Wide rest = value; rest != 0 || text.empty(); rest /= 10) {
    text += static_cast<char>('0' + std::abs(static_cast<int>(rest % 10)));
  }
  if (value < 0) text += '-';
  std::reverse(text.begin(), text.end());
  return text;
}

}  // namespace ndk::rt
