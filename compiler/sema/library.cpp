#include "compiler/sema/library.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/ir/floats.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/c_names.h"
#include "compiler/sema/complex_math.h"
#include "compiler/sema/integer_powers.h"
#include "compiler/sema/random.h"
#include "compiler/sema/real_math.h"
#include "compiler/support/limits.h"

namespace ndk::sema {
namespace {

using enum ir::MathFunction;
using ir::Combine;
using ir::Op;
using Arguments = std::span<const Value>;
using Form = Builtin::Form;

/// The float or complex kind that `arguments` compute in. Integers act as float literals do.
Kind floatKind(Arguments arguments) {
  Kind kind{Type::Float64, true};
  for (const Value argument : arguments) kind = commonKind(kind, kindOf(argument));
  return kind;
}

bool areReal(Arguments arguments, const Operation& at) {
  const Type type = floatKind(arguments).type;
  if (isComplex(type)) refuseType(at, "real numbers", type);
  return !isComplex(type);
}

Value realMath(const Builtin& self, Arguments arguments, const Operation& at) {
  if (!areReal(arguments, at)) return {};
  const Kind kind = floatKind(arguments);
  std::vector<Expr> operands;
  for (const Value argument : arguments) operands.push_back(as(argument, kind.type));
  return {ir::math(self.function, operands), kind.isWeak};
}

template <Expr (*OnComplex)(Expr)>
Value anyMath(const Builtin& self, Arguments arguments, const Operation& at) {
  const Value x = arguments[0];
  return isComplex(x.type()) ? Value{OnComplex(x.expr), x.isWeak} : realMath(self, arguments, at);
}

/// A huge odd integer becomes an even float, so the sign is put back.
Expr realPower(Expr base, Value exponent) {
  const Expr rounded = as(exponent, base.type()), result = call(Pow, base, rounded);
  if (!isInteger(exponent.type())) return result;
  const int digits = base.type() == Type::Float32 ? 24 : 53;
  const bool isSmall = lt(magnitude(rounded), like(base, 0x1p24)).is(1);
  if (bitsOf(exponent.type()) <= digits || isSmall) return result;
  const Expr isHuge = le(like(base, std::ldexp(1.0, digits)), magnitude(rounded));
  return select(isHuge & ne(exponent.expr & 1, 0), call(Copysign, result, base), result);
}

Value power(const Builtin&, Arguments arguments, const Operation&) {
  const Kind kind = floatKind(arguments);
  const Expr base = as(arguments[0], kind.type), exponent = as(arguments[1], kind.type);
  if (!isComplex(kind.type)) {
    const Expr result = exponent == like(base, 2) ? base * base : realPower(base, arguments[1]);
    return withExactPower({result, kind.isWeak}, arguments[0], arguments[1]);
  }
  constexpr int kLargestUnrolled = 100;
  const Expr whole = ir::convert(exponent, Type::Int8);
  const auto small = static_cast<int>(whole.integer().value_or(kLargestUnrolled));
  const bool unrolls =
      std::abs(small) < kLargestUnrolled && ir::convert(whole, kind.type) == exponent;
  return {unrolls ? complexPow(base, small) : complexPow(base, exponent), kind.isWeak};
}

Value absolute(const Builtin& self, Arguments arguments, const Operation& at) {
  const Type type = arguments[0].type();
  if (!isIntegral(type)) return anyMath<complexAbs>(self, arguments, at);
  const Expr x = as(arguments[0], promoted(type));
  return {isSigned(type) ? max(x, -x) : x};
}

Value sign(const Builtin&, Arguments arguments, const Operation& at) {
  if (!areReal(arguments, at)) return {};
  const Expr x = as(arguments[0], promoted(arguments[0].type()));
  if (isUnsigned(x.type())) return {min(x, 1)};
  if (isSigned(x.type())) return {min(max(x, -1), 1)};
  const Expr zeroOrNan = select(eq(x, 0), like(x, 0), x);
  return {select(lt(0, x), like(x, 1), select(lt(x, 0), like(x, -1), zeroOrNan)),
          arguments[0].isWeak};
}

template <Value (*Function)(Op, Value, Value), Op Which>
Value onReals(const Builtin&, Arguments arguments, const Operation& at) {
  return areReal(arguments, at) ? Function(Which, arguments[0], arguments[1]) : Value{};
}

template <Op Which>
Value extremumOfAll(const Builtin&, Arguments arguments, const Operation& at) {
  if (!areReal(arguments, at)) return {};
  Value result = arguments[0];
  for (const Value next : arguments.subspan(1)) result = extremum(Which, result, next);
  return result;
}

Value clamp(const Builtin&, Arguments arguments, const Operation& at) {
  if (!areReal(arguments, at)) return {};
  return extremum(Op::Min, extremum(Op::Max, arguments[0], arguments[1]), arguments[2]);
}

Value scaleByPower(const Builtin&, Arguments arguments, const Operation& at) {
  if (!areReal(arguments.first(1), at)) return {};
  Value exponent = arguments[1];
  if (!isIntegral(exponent.type())) {
    refuseType(at, "an integer exponent", exponent.type());
    return {};
  }
  if (promoted(exponent.type()) != Type::Int32) {
    const Expr limit = exponent.expr.context().integer(1 << 20, Type::Int32);
    exponent = extremum(Op::Min, extremum(Op::Max, exponent, {-limit}), {limit});
  }
  const Kind kind = floatKind(arguments.first(1));
  return {call(Ldexp, as(arguments[0], kind.type), as(exponent, Type::Int32)), kind.isWeak};
}

Expr isNan(Expr x) { return ne(x, x); }
Expr isNotFinite(Expr x) { return ~lt(magnitude(x), infinityLike(x)); }

/// Whether `Test` holds of either part.
template <Expr (*Test)(Expr), bool Negated = false>
Value classify(const Builtin&, Arguments arguments, const Operation&) {
  const Type type = arguments[0].type();
  const Expr x = as(arguments[0], promoted(type));
  const Expr holds = isIntegral(type)  ? x.context().boolean(false)
                     : isComplex(type) ? Test(realOf(x)) | Test(imagOf(x))
                                       : Test(x);
  return {Negated ? ~holds : holds};
}

Value conjugate(const Builtin&, Arguments arguments, const Operation&) {
  const Value z = arguments[0];
  return {isComplex(z.type()) ? complexOf(realOf(z.expr), -imagOf(z.expr)) : z.expr, z.isWeak};
}

Value angle(const Builtin&, Arguments arguments, const Operation&) {
  const Kind kind = commonKind(floatKind(arguments), {Type::Complex128, true});
  return {complexAngle(as(arguments[0], kind.type)), kind.isWeak};
}

Value countBits(const Builtin& self, Arguments arguments, const Operation& at) {
  const Type type = arguments[0].type();
  if (!isIntegral(type)) {
    refuseType(at, "an integer", type).hint("`bitcast<uint32>(x)` gives the bits of a float32");
    return {};
  }
  const Expr bits = as(arguments[0], type == Type::Bool ? Type::UInt8 : type);
  return {ir::convert(call(self.function, bits), Type::Int32)};
}

template <auto Formula>
Value realFormula(const Builtin&, Arguments arguments, const Operation& at) {
  if (!areReal(arguments, at)) return {};
  const Kind kind = floatKind(arguments);
  const Expr x = as(arguments[0], kind.type);
  if constexpr (std::is_invocable_v<decltype(Formula), Expr>) {
    return {Formula(x), kind.isWeak};
  } else {
    return {Formula(x, as(arguments[1], kind.type)), kind.isWeak};
  }
}

/// Starts from the nearer end, so that it is exact at both.
Value lerp(const Builtin&, Arguments arguments, const Operation& at) {
  using enum syntax::Operator;
  if (!areReal(arguments.last(1), at)) return {};
  const Kind kind = floatKind(arguments);
  const Value a = as(arguments[0], kind), b = as(arguments[1], kind);
  const Expr t = as(arguments[2], partOf(kind.type)), isNearA = lt(t, like(t, 0.5));
  const Value step =
      applyBinary(Multiply, applyBinary(Subtract, b, a, at), {select(isNearA, t, t - 1), true}, at);
  return {select(isNearA, a.expr, b.expr) + step.expr, kind.isWeak};
}

Value signBit(const Builtin&, Arguments arguments, const Operation& at) {
  if (!areReal(arguments, at)) return {};
  const Expr x = arguments[0].expr;
  return {isFloat(x.type()) ? signBitOf(x) : lt(convert(x, promoted(x.type())), 0)};
}

/// A half steps to the next half, although it computes in `float32`.
Value neighbour(const Builtin&, Arguments arguments, const Operation& at) {
  if (!areReal(arguments, at)) return {};
  const Value x = arguments[0];
  const Kind kind = isFloat(x.type()) && !x.isWeak ? kindOf(x) : floatKind(arguments);
  return {nextAfter(as(x, kind.type), as(arguments[1], kind.type))};
}

Value staticCast(const Builtin&, Arguments arguments, const Operation& at) {
  return {as(arguments[0], at.type.value_or(Type::Bool))};
}

/// `uniform`, `normal` and `randint`. Only the last has a bound before its seed, and no `Real`.
template <Expr (*Real)(const Draw&, Type)>
Value drawn(const Builtin&, Arguments arguments, const Operation& at) {
  const Type type = at.type.value_or(Type::Float32);
  for (const Value argument : arguments) {
    if (isIntegral(argument.type())) continue;
    refuseType(at, "integers", argument.type())
        .hint("it takes a seed, and then up to three indices");
    return {};
  }
  if (type != Type::Float32 && type != Type::Float64) {
    refuseType(at, "float32 or float64", type);
    return {};
  }
  const Arguments rest = arguments.subspan(Real == nullptr ? 1 : 0);
  const auto word = [&](std::size_t k, Type as) {
    return k < rest.size() ? convert(rest[k].expr, as) : rest[0].expr.context().integer(0, as);
  };
  const Draw draw{word(0, Type::UInt64), word(1, Type::UInt64), word(2, Type::UInt32),
                  word(3, Type::UInt32)};
  if constexpr (Real != nullptr) return {Real(draw, type)};
  if (arguments[0].type() == Type::UInt64) {
    refuseType(at, "a bound that fits int64", Type::UInt64).hint("convert it with `int64(high)`");
    return {};
  }
  return {randomBelow(draw, as(arguments[0], Type::Int64))};
}

constexpr Builtin flexible(std::string_view name, std::size_t arity, std::size_t optional,
                           Builtin::Apply apply, Builtin::Typed typed = Builtin::Typed::Never) {
  return {.name = name, .arity = arity, .apply = apply, .optional = optional, .typed = typed};
}

constexpr Builtin special(std::string_view name, std::size_t arity, Form form) {
  return {.name = name, .arity = arity, .form = form};
}

constexpr Builtin atomic(std::string_view name, Combine combine, std::size_t arity = 2) {
  return {.name = name, .arity = arity, .form = Form::Atomic, .combine = combine};
}

constexpr Builtin limit(std::string_view name) {
  return {.name = name, .arity = 0, .form = Form::Limit, .typed = Builtin::Typed::Always};
}

/// These take C's suffix `f` too.
// clang-format off
constexpr Builtin kFloatFunctions[] = {
    {"fabs", 1, realMath, Abs},     {"fmin", 2, realMath, Fmin},     {"fmax", 2, realMath, Fmax},
    {"floor", 1, realMath, Floor},  {"ceil", 1, realMath, Ceil},     {"trunc", 1, realMath, Trunc},
    {"round", 1, realMath, Round},  {"rint", 1, realMath, Rint},     {"rsqrt", 1, realMath, Rsqrt},
    {"cbrt", 1, realMath, Cbrt},    {"exp2", 1, realMath, Exp2},     {"exp10", 1, realMath, Exp10},
    {"expm1", 1, realMath, Expm1},  {"log1p", 1, realMath, Log1p},   {"hypot", 2, realMath, Hypot},
    {"atan2", 2, realMath, Atan2},  {"erf", 1, realMath, Erf},       {"erfc", 1, realMath, Erfc},
    {"fma", 3, realMath, Fma},      {"tgamma", 1, realMath, Tgamma}, {"lgamma", 1, realMath, Lgamma},
    {"fmod", 2, realMath, Fmod},    {"copysign", 2, realMath, Copysign},
    {"pow", 2, power, Pow},         {"ldexp", 2, scaleByPower},
    {"sqrt", 1, anyMath<complexSqrt>, Sqrt},
    {"exp", 1, anyMath<complexExp>, Exp}, {"log", 1, anyMath<complexLog>, Log},
    {"sin", 1, anyMath<complexSin>, Sin}, {"cos", 1, anyMath<complexCos>, Cos},
    {"log2", 1, anyMath<complexLog2>, Log2}, {"log10", 1, anyMath<complexLog10>, Log10},
    {"tan", 1, anyMath<complexTan>, Tan}, {"tanh", 1, anyMath<complexTanh>, Tanh},
    {"sinh", 1, anyMath<complexSinh>, Sinh}, {"cosh", 1, anyMath<complexCosh>, Cosh},
    {"asin", 1, anyMath<complexAsin>, Asin}, {"asinh", 1, anyMath<complexAsinh>, Asinh},
    {"acos", 1, anyMath<complexAcos>, Acos}, {"acosh", 1, anyMath<complexAcosh>, Acosh},
    {"atan", 1, anyMath<complexAtan>, Atan}, {"atanh", 1, anyMath<complexAtanh>, Atanh},
    special("sincos", 3, Form::Split), special("frexp", 2, Form::Split),
    special("modf", 2, Form::Split),
};

/// So do these, which yield to a kernel of the same name.
constexpr Builtin kSpecialFunctions[] = {
    {"j0", 1, realMath, J0}, {"j1", 1, realMath, J1}, {"y0", 1, realMath, Y0},
    {"y1", 1, realMath, Y1}, {"k0", 1, realMath, K0}, {"k1", 1, realMath, K1},
    {"i0e", 1, realMath, I0e}, {"i1e", 1, realMath, I1e}, {"erfinv", 1, realMath, Erfinv},
    {"erfcinv", 1, realMath, Erfcinv}, {"erfcx", 1, realMath, Erfcx}, {"normcdf", 1, realMath, Normcdf},
    {"sinpi", 1, realMath, Sinpi}, {"cospi", 1, realMath, Cospi}, {"digamma", 1, realMath, Digamma},
    {"normcdfinv", 1, realFormula<normcdfinv>}, {"remainder", 2, realFormula<remainderOf>},
    {"nextafter", 2, neighbour},
};
// clang-format on

constexpr Builtin kOtherFunctions[] = {
    {"abs", 1, absolute, Abs},
    {"sign", 1, sign},
    flexible("min", 2, kMaxParameters - 2, extremumOfAll<Op::Min>),
    flexible("max", 2, kMaxParameters - 2, extremumOfAll<Op::Max>),
    {"clamp", 3, clamp},
    {"floor_div", 2, onReals<roundingDown, Op::FloorDiv>},
    {"mod", 2, onReals<roundingDown, Op::Mod>},
    {"isnan", 1, classify<isNan>},
    {"isinf", 1, classify<ir::isInfinite>},
    {"isfinite", 1, classify<isNotFinite, true>},
    {"conj", 1, conjugate},
    {"angle", 1, angle},
    {"popcount", 1, countBits, Popcount},
    {"clz", 1, countBits, Clz},
    {"ctz", 1, countBits, Ctz},
    {.name = "bitcast", .form = Form::Bitcast, .typed = Builtin::Typed::Always},
    {.name = "assert", .form = Form::Assert, .optional = 1},
    special("printf", 1, Form::Printf),
    atomic("atomicAdd", Combine::Add),
    atomic("atomicSub", Combine::Add),
    atomic("atomicMin", Combine::Min),
    atomic("atomicMax", Combine::Max),
    atomic("atomicAnd", Combine::And),
    atomic("atomicOr", Combine::Or),
    atomic("atomicXor", Combine::Xor),
    atomic("atomicExch", Combine::Exchange),
    atomic("atomicCAS", Combine::CompareExchange, 3),
    atomic("atomicInc", Combine::Increment),
    atomic("atomicDec", Combine::Decrement),
};

/// These yield to a kernel of the same name.
constexpr Builtin kEverydayFunctions[] = {
    {"lerp", 3, lerp},
    {"sigmoid", 1, realFormula<sigmoid>},
    {"softplus", 1, realFormula<softplus>},
    {"saturate", 1, realFormula<saturate>},
    {"sinc", 1, realFormula<sinc>},
    {"signbit", 1, signBit},
    flexible("uniform", 1, 3, drawn<uniform>, Builtin::Typed::Optionally),
    flexible("normal", 1, 3, drawn<normal>, Builtin::Typed::Optionally),
    flexible("randint", 2, 3, drawn<nullptr>),
    flexible("static_cast", 1, 0, staticCast, Builtin::Typed::Always),
    limit("epsilon"),
    limit("lowest"),
    limit("highest"),
    limit("numeric_limits::epsilon"),
    limit("numeric_limits::lowest"),
    limit("numeric_limits::max"),
    limit("numeric_limits::min"),
    limit("numeric_limits::infinity"),
};

const Builtin* findIn(std::span<const Builtin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Builtin::name);
  return found == table.end() ? nullptr : &*found;
}

const Builtin* findWithSuffix(std::span<const Builtin> table, std::string_view name) {
  if (const Builtin* builtin = findIn(table, name)) return builtin;
  return name.ends_with('f') ? findIn(table, name.substr(0, name.size() - 1)) : nullptr;
}

}  // namespace

const Builtin* findBuiltin(std::string_view name) {
  if (const Builtin* builtin = findIn(kOtherFunctions, name)) return builtin;
  if (const Builtin* builtin = findWithSuffix(kFloatFunctions, name)) return builtin;
  if (const Builtin* builtin = findWithSuffix(kSpecialFunctions, name)) return builtin;
  return name.starts_with("__") ? findIntrinsic(name) : findIn(kEverydayFunctions, name);
}

bool hidesKernels(std::string_view name) {
  return findIn(kOtherFunctions, name) != nullptr ||
         findWithSuffix(kFloatFunctions, name) != nullptr;
}

Value limitOf(const Builtin& builtin, Type type, ir::Context& context, const Operation& at) {
  const auto asks = [&](std::string_view name) { return builtin.name.ends_with(name); };
  const bool isEpsilon = asks("epsilon"), isLowest = asks("lowest") || asks("min");
  const bool needsFloat = isEpsilon || asks("infinity");
  if (isComplex(type) || (needsFloat && !isFloat(type))) {
    refuseType(at, needsFloat ? "a real float type" : "a real type", type);
    return {};
  }
  if (isIntegral(type))
    return {context.integer(static_cast<std::int64_t>(isLowest ? minOf(type) : maxOf(type)), type)};
  if (asks("infinity")) return {context.real(HUGE_VAL, type)};
  // Of a float type, C++ calls the least normal number `min`.
  if (asks("min"))
    return {context.real(type == Type::Float64   ? 0x1p-1022
                         : type == Type::Float16 ? 0x1p-14
                                                 : 0x1p-126,
                         type)};
  const Expr one = context.real(1, type), far = infinityLike(one);
  if (!isEpsilon) return {nextAfter(isLowest ? context.real(-HUGE_VAL, type) : far, one)};
  return {convert(convert(nextAfter(one, far), Type::Float64) - 1, type)};
}

std::vector<Value> split(const Builtin& builtin, Value x, const Operation& at) {
  if (!x || !areReal({&x, 1}, at)) return std::vector<Value>(builtin.arity);
  const auto [type, isWeak] = floatKind({&x, 1});
  const Expr a = as(x, type);
  if (builtin.name == "sincos") return {{}, {call(Sin, a), isWeak}, {call(Cos, a), isWeak}};
  if (builtin.name == "frexp") return {{call(FrexpFraction, a), isWeak}, {call(FrexpExponent, a)}};
  const Expr whole = call(Trunc, a);
  const Expr fraction = select(isInfinite(a), like(a, 0), a - whole);
  return {{call(Copysign, fraction, a), isWeak}, {whole, isWeak}};
}

Value namedLiteral(std::string_view name, ir::Context& context) {
  using Limits = std::numeric_limits<double>;
  if (name == "true" || name == "false") return {context.boolean(name == "true")};
  if (name == "pi") return {context.real(std::numbers::pi, Type::Float64), true};
  if (name == "inf") return {context.real(Limits::infinity(), Type::Float64), true};
  if (name == "nan") return {context.real(Limits::quiet_NaN(), Type::Float64), true};
  return constantOfC(name, context);
}

std::vector<std::string_view> builtinNames() {
  std::vector<std::string_view> names = {"true", "false", "pi", "inf", "nan"};
  for (const Builtin& builtin : kOtherFunctions) names.push_back(builtin.name);
  for (const Builtin& builtin : kFloatFunctions) names.push_back(builtin.name);
  for (const Builtin& builtin : kSpecialFunctions) names.push_back(builtin.name);
  for (const Builtin& builtin : kEverydayFunctions) names.push_back(builtin.name);
  return names;
}

}  // namespace ndk::sema
