#include "compiler/sema/c_names.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "compiler/ir/floats.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/real_math.h"

namespace ndk::sema {
namespace {

using enum ir::MathFunction;
using enum DType;
using Arguments = std::span<const Value>;

struct RealConstant {
  std::string_view name;
  double value;
  MaybeType type;  ///< Without one, it takes the precision of what it meets, as a literal does.
};

// clang-format off
constexpr RealConstant kReals[] = {
    {"M_PI", M_PI}, {"M_PI_2", M_PI_2}, {"M_PI_4", M_PI_4}, {"M_1_PI", M_1_PI}, {"M_2_PI", M_2_PI},
    {"M_2_SQRTPI", M_2_SQRTPI}, {"M_SQRT2", M_SQRT2}, {"M_SQRT1_2", M_SQRT1_2}, {"M_E", M_E},
    {"M_LOG2E", M_LOG2E}, {"M_LOG10E", M_LOG10E}, {"M_LN2", M_LN2}, {"M_LN10", M_LN10},
    {"INFINITY", HUGE_VAL}, {"NAN", NAN}, {"HUGE_VAL", HUGE_VAL}, {"HUGE_VALF", HUGE_VAL, Float32},
    {"FLT_MAX", FLT_MAX, Float32}, {"FLT_MIN", FLT_MIN, Float32},
    {"FLT_EPSILON", FLT_EPSILON, Float32}, {"DBL_MAX", DBL_MAX, Float64},
    {"DBL_MIN", DBL_MIN, Float64}, {"DBL_EPSILON", DBL_EPSILON, Float64},
};

/// Each has `_MAX`, and `_MIN` if it is signed.
constexpr std::pair<std::string_view, Type> kLimited[] = {
    {"SCHAR", Int8}, {"SHRT", Int16}, {"INT", Int32}, {"LONG", Int64}, {"LLONG", Int64},
    {"UCHAR", UInt8}, {"USHRT", UInt16}, {"UINT", UInt32}, {"ULONG", UInt64}, {"ULLONG", UInt64},
    {"INT8", Int8}, {"INT16", Int16}, {"INT32", Int32}, {"INT64", Int64},
    {"UINT8", UInt8}, {"UINT16", UInt16}, {"UINT32", UInt32}, {"UINT64", UInt64},
};
// clang-format on

/// Calls `Function` on the arguments, which are converted to `From` as CUDA's prototype would.
template <Type From, auto Function>
Value on(const Builtin& self, Arguments arguments, const Operation& at) {
  std::vector<Expr> operands;
  for (const Value argument : arguments)
    operands.push_back(convertImplicitly(at.reporter, argument, From, at.range));
  return {Function(self.function, operands)};
}

using Operands = std::span<const Expr>;

template <Type To>
Expr converted(ir::MathFunction, Operands x) {
  return convert(x[0], To);
}

template <Type To>
Expr reinterpreted(ir::MathFunction, Operands x) {
  return bitcast(x[0], To);
}

Expr toInt(ir::MathFunction function, Operands x) { return convert(math(function, x), Int32); }
Expr quotient(ir::MathFunction, Operands x) { return x[0] / x[1]; }
Expr saturated(ir::MathFunction, Operands x) { return saturate(x[0]); }

// clang-format off
constexpr Builtin kIntrinsics[] = {
    {"__expf", 1, on<Float32, ir::math>, Exp},    {"__exp10f", 1, on<Float32, ir::math>, Exp10},
    {"__logf", 1, on<Float32, ir::math>, Log},    {"__log2f", 1, on<Float32, ir::math>, Log2},
    {"__log10f", 1, on<Float32, ir::math>, Log10}, {"__powf", 2, on<Float32, ir::math>, Pow},
    {"__sinf", 1, on<Float32, ir::math>, Sin},    {"__cosf", 1, on<Float32, ir::math>, Cos},
    {"__tanf", 1, on<Float32, ir::math>, Tan},    {"__fmaf_rn", 3, on<Float32, ir::math>, Fma},
    {"__fdividef", 2, on<Float32, quotient>},     {"__saturatef", 1, on<Float32, saturated>},
    {"__float2int_rn", 1, on<Float32, toInt>, Rint},  {"__float2int_rz", 1, on<Float32, toInt>, Trunc},
    {"__float2int_rd", 1, on<Float32, toInt>, Floor}, {"__float2int_ru", 1, on<Float32, toInt>, Ceil},
    {"__popc", 1, on<UInt32, toInt>, Popcount},   {"__popcll", 1, on<UInt64, toInt>, Popcount},
    {"__clz", 1, on<UInt32, toInt>, Clz},         {"__clzll", 1, on<UInt64, toInt>, Clz},
    {"__half2float", 1, on<Float16, converted<Float32>>},
    {"__float2half", 1, on<Float32, converted<Float16>>},
    {"__float2half_rn", 1, on<Float32, converted<Float16>>},
    {"__bfloat162float", 1, on<BFloat16, converted<Float32>>},
    {"__float2bfloat16", 1, on<Float32, converted<BFloat16>>},
    {"__float_as_int", 1, on<Float32, reinterpreted<Int32>>},
    {"__float_as_uint", 1, on<Float32, reinterpreted<UInt32>>},
    {"__int_as_float", 1, on<Int32, reinterpreted<Float32>>},
    {"__uint_as_float", 1, on<UInt32, reinterpreted<Float32>>},
    {"__double_as_longlong", 1, on<Float64, reinterpreted<Int64>>},
    {"__longlong_as_double", 1, on<Int64, reinterpreted<Float64>>},
};
// clang-format on

}  // namespace

Value constantOfC(std::string_view name, ir::Context& context) {
  if (const auto* real = std::ranges::find(kReals, name, &RealConstant::name);
      real != std::end(kReals))
    return {context.real(real->value, real->type.value_or(Float64)), !real->type};
  for (const auto& [stem, type] : kLimited) {
    if (!name.starts_with(stem)) continue;
    const std::string_view end = name.substr(stem.size());
    if (end != "_MAX" && (end != "_MIN" || !isSigned(type))) continue;
    const Wide limit = end == "_MAX" ? maxOf(type) : minOf(type);
    return {context.integer(static_cast<std::int64_t>(limit), promoted(type))};
  }
  return {};
}

const Builtin* findIntrinsic(std::string_view name) {
  const auto* found = std::ranges::find(kIntrinsics, name, &Builtin::name);
  return found == std::end(kIntrinsics) ? nullptr : found;
}

}  // namespace ndk::sema
