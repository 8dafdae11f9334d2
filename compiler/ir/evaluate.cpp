#include "compiler/ir/evaluate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "compiler/ir/evaluate_expansion.h"
#include "compiler/ir/special_functions.h"
#include "compiler/support/invariant.h"

namespace ndk::ir {
namespace {

using Word = std::uint64_t;

// Integers. `Wide` holds every operand and every quotient, so only the result wraps.

Wide integerOf(Word bits, Type type) {
  return isSigned(type) ? Wide{static_cast<std::int64_t>(bits)} : Wide{bits};
}

Word wrapped(Wide value, Type type) {
  if (type == Type::Bool) return value != 0 ? 1 : 0;
  const int spare = 64 - bitsOf(type);
  const Word top = static_cast<Word>(value) << spare;
  return isSigned(type) ? static_cast<Word>(static_cast<std::int64_t>(top) >> spare) : top >> spare;
}

Wide floorModulo(Wide a, Wide b) {
  const Wide remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

Wide integerOperation(Op op, Type type, Wide a, Wide b) {
  const bool shiftsAllOut = b < 0 || b >= bitsOf(type);
  switch (op) {
    case Op::Neg: return -a;
    case Op::Not: return type == Type::Bool ? a ^ 1 : ~a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: {
      const Word lowBits = static_cast<Word>(a) * static_cast<Word>(b);
      return lowBits;
    }
    case Op::Div: return b == 0 ? 0 : a / b;
    case Op::Rem: return b == 0 ? 0 : a % b;
    case Op::FloorDiv: return b == 0 ? 0 : (a - floorModulo(a, b)) / b;
    case Op::Mod: return b == 0 ? 0 : floorModulo(a, b);
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Shl: return shiftsAllOut ? 0 : static_cast<Word>(a) << static_cast<int>(b);
    case Op::Shr: return a >> (shiftsAllOut ? 64 : static_cast<int>(b));
    default: throw InternalError("not an operation on integers");
  }
}

Wide remapped(Boundary mode, Wide index, Wide extent) {
  if (extent <= 1) return 0;
  switch (mode) {
    case Boundary::Nearest: return std::clamp(index, Wide{0}, extent - 1);
    case Boundary::Wrap: return floorModulo(index, extent);
    case Boundary::Reflect: {
      const Wide phase = floorModulo(index, 2 * extent);
      return phase < extent ? phase : 2 * extent - 1 - phase;
    }
    case Boundary::Mirror: {
      const Wide phase = floorModulo(index, 2 * extent - 2);
      return phase < extent ? phase : 2 * extent - 2 - phase;
    }
    default: throw InternalError("not a boundary mode that remaps");
  }
}

// Floats. A `double` holds every value of every float type.

/// The layout of a 16-bit float.
struct HalfFormat {
  int fractionBits;
  int bias;

  Word infinity() const { return static_cast<Word>(2 * bias + 1) << fractionBits; }
};

constexpr Word kHalfSign = 0x8000;

HalfFormat formatOf(Type type) {
  return type == Type::Float16 ? HalfFormat{10, 15} : HalfFormat{7, 127};
}

double decodeHalf(Word bits, HalfFormat format) {
  const Word magnitude = bits & (kHalfSign - 1);
  const int exponent = std::max(static_cast<int>(magnitude >> format.fractionBits), 1);
  const Word significand = magnitude - (static_cast<Word>(exponent - 1) << format.fractionBits);
  double value =
      std::ldexp(static_cast<double>(significand), exponent - format.bias - format.fractionBits);
  if (magnitude == format.infinity()) value = std::numeric_limits<double>::infinity();
  if (magnitude > format.infinity()) value = std::numeric_limits<double>::quiet_NaN();
  return (bits & kHalfSign) != 0 ? -value : value;
}

Word encodeHalf(double value, HalfFormat format) {
  const Word sign = std::signbit(value) ? kHalfSign : 0;
  if (std::isnan(value)) return sign | format.infinity() | Word{1} << (format.fractionBits - 1);
  if (std::isinf(value)) return sign | format.infinity();
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  // The scaling is exact, so `rint` is the only rounding. A carry moves into the exponent field.
  const auto significand =
      static_cast<Word>(std::rint(std::ldexp(std::fabs(value), format.fractionBits - exponent)));
  const Word field = static_cast<Word>(exponent + format.bias - 1) << format.fractionBits;
  return sign | std::min(field + significand, format.infinity());
}

double realOf(Word bits, Type type) {
  if (type == Type::Float64) return std::bit_cast<double>(bits);
  if (type == Type::Float32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return decodeHalf(bits, formatOf(type));
}

Word rounded(double value, Type type) {
  if (type == Type::Float64) return std::bit_cast<Word>(value);
  if (type == Type::Float32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return encodeHalf(value, formatOf(type));
}

Word signBitOf(Type type) { return Word{1} << (bitsOf(type) - 1); }

double lesser(double a, double b) { return a < b || (a == b && std::signbit(a)) ? a : b; }
double greater(double a, double b) { return a > b || (a == b && std::signbit(b)) ? a : b; }

/// A `double` has over twice the precision of the narrower types, so rounding this result again
/// gives the correctly rounded one.
double floatOperation(Op op, double a, double b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Min: return std::isunordered(a, b) ? a + b : lesser(a, b);
    case Op::Max: return std::isunordered(a, b) ? a + b : greater(a, b);
    default: throw InternalError("not an operation on floats");
  }
}

template <class T>
bool compared(Op op, T a, T b) {
  switch (op) {
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    default: return a <= b;
  }
}

// Conversions.

/// Keeps 53 bits and sets the last if any was lost, so that rounding the result to a narrower type
/// is the same as rounding `value` itself.
double roundedToOdd(Wide value) {
  const auto magnitude = static_cast<Word>(value < 0 ? -value : value);
  const int excess = std::max(11 - std::countl_zero(magnitude), 0);
  const Word kept = magnitude >> excess;
  const Word sticky = kept << excess != magnitude ? 1 : 0;
  const auto result = static_cast<double>((kept | sticky) << excess);
  return value < 0 ? -result : result;
}

Wide saturated(double value, Type type) {
  if (std::isnan(value)) return 0;
  const auto truncated = static_cast<Wide>(std::clamp(value, -0x1p65, 0x1p65));
  return std::clamp(truncated, minOf(type), maxOf(type));
}

Word convertedPart(Word bits, Type from, Type to) {
  if (from == to) return bits;
  if (isFloat(from)) {
    const double value = realOf(bits, from);
    if (to == Type::Bool) return value != 0 ? 1 : 0;
    return isFloat(to) ? rounded(value, to) : wrapped(saturated(value, to), to);
  }
  const Wide value = integerOf(bits, from);
  if (!isFloat(to)) return wrapped(value, to);
  return rounded(to == Type::Float64 ? static_cast<double>(value) : roundedToOdd(value), to);
}

Bits converted(Bits value, Type from, Type to) {
  const Word real = convertedPart(value.real, partOf(from), partOf(to));
  if (!isComplex(from)) return {real};
  const Word imag = convertedPart(value.imag, partOf(from), partOf(to));
  if (to == Type::Bool) return {real | imag};
  return {real, isComplex(to) ? imag : 0};
}

Word lowBitsOf(Word bits, Type type) { return bits & (~Word{0} >> (64 - bitsOf(type))); }

// Library functions.

double libraryFunction(MathFunction function, double x, double y) {
  using enum MathFunction;
  if (hasExpansion(function)) return valueOfExpansion(function, x);
  int unused = 0;
  switch (function) {
    case Fmin: return std::isnan(y) ? x : lesser(x, y);
    case Fmax: return std::isnan(y) ? x : greater(x, y);
    case Product: return x * y;
    case Floor: return std::floor(x);
    case Ceil: return std::ceil(x);
    case Trunc: return std::trunc(x);
    case Round: return std::round(x);
    case Rint: return std::rint(x);
    case Sqrt: return std::sqrt(x);
    case Rsqrt: return 1 / std::sqrt(x);
    // The `double` form in glibc is off by several ulp, even for perfect cubes.
    case Cbrt: return static_cast<double>(std::cbrt(static_cast<long double>(x)));
    case Exp: return std::exp(x);
    case Exp2: return std::exp2(x);
    case Exp10: return std::pow(10.0, x);
    case Expm1: return std::expm1(x);
    case Log: return std::log(x);
    case Log2: return std::log2(x);
    case Log10: return std::log10(x);
    case Log1p: return std::log1p(x);
    case Pow: return std::pow(x, y);
    case Hypot: return std::hypot(x, y);
    case Sin: return std::sin(x);
    case Cos: return std::cos(x);
    case Tan: return std::tan(x);
    case Asin: return std::asin(x);
    case Acos: return std::acos(x);
    case Atan: return std::atan(x);
    case Atan2: return std::atan2(x, y);
    case Sinh: return std::sinh(x);
    case Cosh: return std::cosh(x);
    case Tanh: return std::tanh(x);
    case Asinh: return std::asinh(x);
    case Acosh: return std::acosh(x);
    case Atanh: return std::atanh(x);
    case Erf: return std::erf(x);
    case Erfc: return std::erfc(x);
    case J0: return ::j0(x);
    case J1: return ::j1(x);
    case Y0: return ::y0(x);
    case Y1: return ::y1(x);
    case Tgamma: return static_cast<double>(std::tgamma(static_cast<long double>(x)));
    case Lgamma: return ::lgamma_r(x, &unused);  // `lgamma` writes a global.
    case Fmod: return std::fmod(x, y);
    case FrexpFraction: return std::frexp(x, &unused);
    default: throw InternalError("not a library function");
  }
}

Word fusedMultiplyAdd(Type type, double a, double b, double c) {
  if (type == Type::Float64) return rounded(std::fma(a, b, c), type);
  return rounded(std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)),
                 type);
}

Word mathFunction(MathFunction function, Type type, Word a, Word b, Word c) {
  using enum MathFunction;
  switch (function) {
    case Popcount: return std::popcount(lowBitsOf(a, type));
    case Clz: return std::countl_zero(lowBitsOf(a, type)) - (64 - bitsOf(type));
    case Ctz: return std::min(std::countr_zero(a), bitsOf(type));
    case Abs: return a & ~signBitOf(type);
    case Copysign: return (a & ~signBitOf(type)) | (b & signBitOf(type));
    case Fma: return fusedMultiplyAdd(type, realOf(a, type), realOf(b, type), realOf(c, type));
    case Ldexp: return rounded(std::ldexp(realOf(a, type), static_cast<int>(b)), type);
    case FrexpExponent: {
      const double x = realOf(a, type);
      return wrapped(std::isfinite(x) && x != 0 ? std::ilogb(x) + 1 : 0, Type::Int32);
    }
    default: return rounded(libraryFunction(function, realOf(a, type), realOf(b, type)), type);
  }
}

}  // namespace

Bits evaluate(const Operation& operation, std::span<const Bits> operands) {
  const Op op = operation.op;
  const Type type = operation.operand;
  const Word a = operands[0].real;
  const Word b = operands.size() > 1 ? operands[1].real : 0;
  switch (op) {
    case Op::Select: return operands[a != 0 ? 1 : 2];
    case Op::Convert: return converted(operands[0], type, operation.result);
    case Op::Bitcast:
      return {isFloat(operation.result) ? lowBitsOf(a, type) : wrapped(a, operation.result)};
    case Op::Complex: return {a, b};
    case Op::Real: return {a};
    case Op::Imag: return {operands[0].imag};
    case Op::Math: {
      const Word c = operands.size() > 2 ? operands[2].real : 0;
      return {mathFunction(static_cast<MathFunction>(operation.tag), type, a, b, c)};
    }
    case Op::Remap: {
      const auto mode = static_cast<Boundary>(operation.tag);
      return {wrapped(remapped(mode, integerOf(a, type), integerOf(b, type)), type)};
    }
    default: break;
  }
  invariant(!isComplex(type), "arithmetic on a complex value was not expanded");
  if (op >= Op::Eq && op <= Op::Le) {
    const bool holds = isFloat(type) ? compared(op, realOf(a, type), realOf(b, type))
                                     : compared(op, integerOf(a, type), integerOf(b, type));
    return {holds ? Word{1} : Word{0}};
  }
  if (!isFloat(type)) {
    return {wrapped(integerOperation(op, type, integerOf(a, type), integerOf(b, type)), type)};
  }
  if (op == Op::Neg) return {a ^ signBitOf(type)};
  return {rounded(floatOperation(op, realOf(a, type), realOf(b, type)), type)};
}

}  // namespace ndk::ir
