// Conversions and math functions: the operations that differ most between processors.

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "compiler/codegen/common/builder.h"
#include "compiler/codegen/math/exact_powers.h"
#include "compiler/codegen/math/inline_math.h"
#include "compiler/codegen/math/vector_math.h"
#include "compiler/codegen/math/whole_powers.h"
#include "compiler/support/invariant.h"

namespace ndk::codegen {
namespace {

using ir::MathFunction;
namespace intrinsic = llvm::Intrinsic;

Value* realLike(const Value* like, double value) {
  return llvm::ConstantFP::get(like->getType(), value);
}

Value* magnitudeOf(Builder& b, Value* x) { return b.CreateUnaryIntrinsic(intrinsic::fabs, x); }

// Where the hardware has no half conversion, integer operations stand in. LLVM would call helpers
// that GCC's runtime library lacks, and these vectorise as well.

Value* widenHalf(Builder& b, Value* half, Type type) {
  if (type == Type::Float16 && b.processor().convertsFloat16) {
    return b.CreateFPExt(b.CreateBitCast(half, b.widened(b.getHalfTy())), b.typeOf(Type::Float32));
  }
  Value* bits = b.CreateZExt(half, b.typeOf(Type::Int32));
  if (type == Type::BFloat16) return b.fromBits(b.CreateShl(bits, 16), Type::Float32);

  Value* magnitude = b.CreateAnd(bits, 0x7fff);
  Value* special = b.CreateICmpUGE(magnitude, b.word(0x7c00));
  Value* rebias = b.CreateSelect(special, b.word(0x70000000), b.word(0x38000000));
  Value* normal = b.CreateAdd(b.CreateShl(magnitude, 13), rebias);
  Value* units = b.CreateSIToFP(magnitude, b.typeOf(Type::Float32));
  Value* subnormal = b.toBits(b.CreateFMul(units, realLike(units, 0x1p-24)), Type::Float32);
  Value* result = b.CreateSelect(b.CreateICmpULT(magnitude, b.word(0x400)), subnormal, normal);
  return b.fromBits(b.CreateOr(result, b.CreateShl(b.CreateAnd(bits, 0x8000), 16)), Type::Float32);
}

/// `bits >> count`, rounded to nearest with ties to even.
Value* shiftRounding(Builder& b, Value* bits, unsigned count) {
  Value* odd = b.CreateAnd(b.CreateLShr(bits, count), 1);
  Value* bias = b.CreateAdd(odd, b.word((1U << (count - 1)) - 1));
  return b.CreateLShr(b.CreateAdd(bits, bias), count);
}

Value* narrowToBFloat16(Builder& b, Value* single) {
  if (b.processor().architecture >= 80) {
    return b.CreateBitCast(b.CreateFPTrunc(single, b.getBFloatTy()), b.typeOf(Type::Int16));
  }
  Value* bits = b.toBits(single, Type::Float32);
  Value* rounded = shiftRounding(b, bits, 16);
  Value* quietNan = b.CreateOr(b.CreateLShr(bits, 16), 0x40);
  Value* result = b.CreateSelect(b.CreateFCmpUNO(single, single), quietNan, rounded);
  return b.CreateTrunc(result, b.typeOf(Type::Int16));
}

Value* narrowToFloat16(Builder& b, Value* value) {
  if (b.processor().convertsFloat16) {
    return b.CreateBitCast(b.CreateFPTrunc(value, b.widened(b.getHalfTy())), b.typeOf(Type::Int16));
  }
  Value* bits = b.toBits(value, Type::Float32);
  Value* magnitude = b.CreateAnd(bits, 0x7fffffff);
  Value* normal = shiftRounding(b, b.CreateSub(magnitude, b.word(0x38000000)), 13);
  // Floats near 0.5 are as far apart as subnormal halves, so the addition does the rounding.
  Value* sum = b.CreateFAdd(b.fromBits(magnitude, Type::Float32), realLike(value, 0.5));
  Value* subnormal = b.CreateSub(b.toBits(sum, Type::Float32), b.word(0x3f000000));
  Value* result = b.CreateSelect(b.CreateICmpULT(magnitude, b.word(0x38800000)), subnormal, normal);
  result = b.CreateBinaryIntrinsic(intrinsic::umin, result, b.word(0x7c00));
  result = b.CreateSelect(b.CreateFCmpUNO(value, value), b.word(0x7e00), result);
  result = b.CreateOr(result, b.CreateAnd(b.CreateLShr(bits, 16), 0x8000));
  return b.CreateTrunc(result, b.typeOf(Type::Int16));
}

/// Truncates to `float32` and sets the last bit if any was lost, so that rounding the result to a
/// half type equals rounding `wide` itself.
Value* roundToOdd(Builder& b, Value* wide) {
  Value* nearest = b.CreateFPTrunc(wide, b.typeOf(Type::Float32));
  Value* back = magnitudeOf(b, b.CreateFPExt(nearest, b.typeOf(Type::Float64)));
  Value* exact = magnitudeOf(b, wide);
  Value* grew = b.CreateZExt(b.CreateFCmpOGT(back, exact), b.typeOf(Type::Int32));
  Value* truncated = b.CreateSub(b.toBits(nearest, Type::Float32), grew);
  Value* inexact = b.CreateZExt(b.CreateFCmpONE(back, exact), b.typeOf(Type::Int32));
  return b.fromBits(b.CreateOr(truncated, inexact), Type::Float32);
}

/// Likewise for an integer on its way to a half type: the result is exact, or odd in its last
/// place.
Value* integerToOdd(Builder& b, Value* value, Type from) {
  if (bitsOf(from) == 64) {
    constexpr std::int64_t kLost = 0x7ff;
    Value* carry = b.CreateAdd(b.CreateAnd(value, kLost), b.integerLike(value, kLost));
    Value* odd = b.CreateAnd(b.CreateOr(value, carry), ~kLost);
    Value* size =
        isSigned(from) ? b.CreateBinaryIntrinsic(intrinsic::abs, value, b.getFalse()) : value;
    value = b.CreateSelect(b.CreateICmpULT(size, b.integerLike(value, 1LL << 53)), value, odd);
  }
  return emitConvert(b, value, from, Type::Float64);
}

Value* convertToHalf(Builder& b, Value* value, Type from, Type to) {
  // An integer that `float32` has to round is too large for `float16` anyway.
  if (to == Type::BFloat16 && isInteger(from) && bitsOf(from) > 16) {
    return convertToHalf(b, integerToOdd(b, value, from), Type::Float64, to);
  }
  if (from != Type::Float64) {
    value = emitConvert(b, value, from, Type::Float32);
  } else if (!b.isGpu() || to == Type::BFloat16) {
    value = roundToOdd(b, value);
  }
  return to == Type::Float16 ? narrowToFloat16(b, value) : narrowToBFloat16(b, value);
}

/// What is known of a float that is not NaN.
enum class Floor : std::uint8_t { None, Zero, SmallestNormal };

Floor floorOf(const Value* value, int depth = 12) {
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantFP>(value)) {
    if (constant->isNegative()) return Floor::None;
    return constant->getValue().isNormal() ? Floor::SmallestNormal : Floor::Zero;
  }
  if (const Value* lane = value->getType()->isVectorTy() ? llvm::getSplatValue(value) : nullptr)
    return floorOf(lane, depth);
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
  if (!instruction || depth == 0) return Floor::None;
  const auto operand = [&](unsigned i) { return floorOf(instruction->getOperand(i), depth - 1); };
  const auto product = [&] {
    return instruction->getOperand(0) == instruction->getOperand(1) ? Floor::Zero : Floor::None;
  };
  const auto sum = [](Floor x, Floor y) {
    return x == Floor::None || y == Floor::None ? Floor::None : std::max(x, y);
  };
  if (instruction->getOpcode() == llvm::Instruction::FMul) return product();
  if (instruction->getOpcode() == llvm::Instruction::FAdd) return sum(operand(0), operand(1));
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(instruction);
  switch (call ? call->getIntrinsicID() : intrinsic::not_intrinsic) {
    case intrinsic::fabs: return Floor::Zero;
    case intrinsic::fma:
    case intrinsic::fmuladd: return sum(product(), operand(2));
    case intrinsic::maximum: return std::max(operand(0), operand(1));
    default: return Floor::None;
  }
}

Value* reciprocalRoot(Builder& b, Value* x, Type type) {
  if (type == Type::Float32 && Builder::lanesOf(x) != 0 && b.processor().vectorBits >= 256)
    return emitRefinedRsqrt(b, x, b.isFast() || floorOf(x) == Floor::SmallestNormal);
  if (!b.isGpu()) return b.CreateFDiv(realLike(x, 1), b.CreateUnaryIntrinsic(intrinsic::sqrt, x));
  if (type == Type::Float64) return b.CreateIntrinsic(intrinsic::nvvm_rsqrt_approx_d, {x});
  // The form that keeps subnormals takes three more instructions, to scale them.
  const bool flush = b.isFast() || floorOf(x) == Floor::SmallestNormal;
  return b.CreateIntrinsic(
      flush ? intrinsic::nvvm_rsqrt_approx_ftz_f : intrinsic::nvvm_rsqrt_approx_f, {x});
}

/// One result of C's `frexp`, from the bits, since the libraries' functions write to memory.
Value* splitExponent(Builder& b, MathFunction function, Value* x, Type type) {
  const bool single = type == Type::Float32;
  const int fractionBits = single ? 23 : 52;
  const std::int64_t fieldMask = single ? 0xff : 0x7ff;
  const std::int64_t fieldOfHalf = fieldMask / 2 - 1;
  const auto fieldOf = [&](Value* bits) {
    return b.CreateAnd(b.CreateLShr(bits, fractionBits), fieldMask);
  };

  Value* subnormal = b.CreateIsNull(fieldOf(b.toBits(x, type)));
  Value* bits = b.toBits(b.CreateSelect(subnormal, b.CreateFMul(x, realLike(x, 0x1p64)), x), type);
  Value* field = fieldOf(bits);
  Value* ordinary = b.CreateICmpULT(b.CreateSub(field, b.integerLike(field, 1)),
                                    b.integerLike(field, fieldMask - 1));
  if (function == MathFunction::FrexpFraction) {
    Value* cleared = b.CreateAnd(bits, b.integerLike(bits, ~(fieldMask << fractionBits)));
    Value* fraction = b.CreateOr(cleared, b.integerLike(bits, fieldOfHalf << fractionBits));
    return b.CreateSelect(ordinary, b.fromBits(fraction, type), x);
  }
  Value* bias = b.CreateSelect(subnormal, b.integerLike(field, fieldOfHalf + 64),
                               b.integerLike(field, fieldOfHalf));
  Value* exponent = b.CreateTrunc(b.CreateSub(field, bias), b.typeOf(Type::Int32));
  return b.CreateSelect(ordinary, exponent, b.word(0));
}

/// C's `ldexp`, rounded once. Two steps bring a far exponent into range. One downwards leaves room
/// for the significand, so it is exact unless the result is going to be zero.
Value* scaleByPowerOfTwo(Builder& b, Value* x, Value* exponent, Type type) {
  const int digits = type == Type::Float32 ? 24 : 53;
  const int bias = type == Type::Float32 ? 127 : 1023;
  const auto scale = [&](Value* by) {
    Value* field = b.CreateZExt(b.CreateAdd(by, b.word(bias)), b.bitsTypeOf(type));
    x = b.CreateFMul(x, b.fromBits(b.CreateShl(field, digits - 1), type));
  };
  Value* highest = b.integerLike(exponent, bias);
  Value* lowest = b.integerLike(exponent, 1 - bias);
  for (int i = 0; i < 2; ++i) {
    Value* down = b.CreateSelect(b.CreateICmpSLT(exponent, lowest),
                                 b.integerLike(exponent, 1 - bias + digits), b.word(0));
    Value* step = b.CreateSelect(b.CreateICmpSGT(exponent, highest), highest, down);
    scale(step);
    exponent = b.CreateSub(exponent, step);
  }
  scale(b.binary(ir::Op::Max, Type::Int32, b.binary(ir::Op::Min, Type::Int32, exponent, highest),
                 lowest));
  return x;
}

/// Works round a fault of LLVM 22, whose AVX-512 code for `fmin` and `fmax` gives NaN for one NaN
/// operand if it knows that the other is a number. The NaN is replaced by that other one first.
std::array<Value*, 2> withoutLoneNan(Builder& b, Value* x, Value* y) {
  if (llvm::isa<llvm::Constant>(x) || llvm::isa<llvm::Constant>(y)) return {x, y};
  return {b.CreateSelect(b.CreateFCmpUNO(x, x), y, x), b.CreateSelect(b.CreateFCmpUNO(y, y), x, y)};
}

/// The intrinsic that is exact for `function` on every processor, if there is one.
intrinsic::ID exactIntrinsicOf(MathFunction function) {
  switch (function) {
    case MathFunction::Abs: return intrinsic::fabs;
    case MathFunction::Fmin: return intrinsic::minimumnum;
    case MathFunction::Fmax: return intrinsic::maximumnum;
    case MathFunction::Floor: return intrinsic::floor;
    case MathFunction::Ceil: return intrinsic::ceil;
    case MathFunction::Trunc: return intrinsic::trunc;
    case MathFunction::Rint: return intrinsic::rint;
    case MathFunction::Fma: return intrinsic::fma;
    case MathFunction::Copysign: return intrinsic::copysign;
    case MathFunction::Popcount: return intrinsic::ctpop;
    default: return intrinsic::not_intrinsic;
  }
}

struct LibraryFunction {
  MathFunction function;
  const char* name;          ///< Of C's `double` function.
  bool hasFastForm = false;  ///< In libdevice, for `float32`.
};

constexpr LibraryFunction kLibrary[] = {
    {MathFunction::Cbrt, "cbrt"},       {MathFunction::Exp, "exp", true},
    {MathFunction::Exp2, "exp2"},       {MathFunction::Exp10, "exp10", true},
    {MathFunction::Expm1, "expm1"},     {MathFunction::Log, "log", true},
    {MathFunction::Log2, "log2", true}, {MathFunction::Log10, "log10", true},
    {MathFunction::Log1p, "log1p"},     {MathFunction::Pow, "pow"},
    {MathFunction::Hypot, "hypot"},     {MathFunction::Sin, "sin", true},
    {MathFunction::Cos, "cos", true},   {MathFunction::Tan, "tan", true},
    {MathFunction::Asin, "asin"},       {MathFunction::Acos, "acos"},
    {MathFunction::Atan, "atan"},       {MathFunction::Atan2, "atan2"},
    {MathFunction::Sinh, "sinh"},       {MathFunction::Cosh, "cosh"},
    {MathFunction::Tanh, "tanh"},       {MathFunction::Asinh, "asinh"},
    {MathFunction::Acosh, "acosh"},     {MathFunction::Atanh, "atanh"},
    {MathFunction::Erf, "erf"},         {MathFunction::Erfc, "erfc"},
    {MathFunction::Tgamma, "tgamma"},   {MathFunction::Lgamma, "lgamma"},
    {MathFunction::Fmod, "fmod"},       {MathFunction::J0, "j0"},
    {MathFunction::J1, "j1"},           {MathFunction::Y0, "y0"},
    {MathFunction::Y1, "y1"},           {MathFunction::Erfinv, "erfinv"},
    {MathFunction::Erfcinv, "erfcinv"}, {MathFunction::Erfcx, "erfcx"},
    {MathFunction::Normcdf, "normcdf"}, {MathFunction::Sinpi, "sinpi"},
    {MathFunction::Cospi, "cospi"},
};

/// Calls libm, SLEEF or libdevice.
Value* callLibrary(Builder& b, MathFunction function, Type type, Values operands) {
  if (!b.isGpu() && function == MathFunction::Exp) return emitInlineExp(b, operands[0], type);
  if (!b.isGpu() && function == MathFunction::Log) return emitInlineLog(b, operands[0], type);
  if (Builder::lanesOf(operands[0]) != 0) return emitVectorCall(b, function, type, operands);
  const auto* entry = std::ranges::find(kLibrary, function, &LibraryFunction::function);
  invariant(entry != std::end(kLibrary), "a math function has no implementation");
  const bool single = type == Type::Float32;
  std::string name = entry->name + std::string(single ? "f" : "");
  if (b.isGpu())
    name = (single && b.isFast() && entry->hasFastForm ? "__nv_fast_" : "__nv_") + name;
  Value* result = b.callPure(name, operands);
  // LLVM 22 takes the remainder of a finite value by a divisor that is not 0 to be never NaN.
  if (function == MathFunction::Fmod)
    llvm::cast<llvm::CallInst>(result)->addFnAttr(llvm::Attribute::NoBuiltin);
  return result;
}

/// libdevice may round the largest `float64` up to infinity, however small the other leg is. A leg
/// that is too short to change the correctly rounded result is therefore left out.
Value* hypotOnGpu(Builder& b, Values operands) {
  Value* result = callLibrary(b, MathFunction::Hypot, Type::Float64, operands);
  Value* x = b.CreateUnaryIntrinsic(intrinsic::fabs, operands[0]);
  Value* y = b.CreateUnaryIntrinsic(intrinsic::fabs, operands[1]);
  const auto dwarfs = [&b](Value* leg, Value* other) {
    return b.CreateFCmpOGT(leg, b.CreateFMul(other, realLike(other, 0x1p27)));
  };
  result = b.CreateSelect(dwarfs(x, y), x, result);
  return b.CreateSelect(dwarfs(y, x), y, result);
}

/// Calls the library, and mends its result where that should be an integer. libm's `pow` needs
/// no mending, and `emitVectorCall` sees to that of vectors.
Value* callPower(Builder& b, MathFunction function, Type type, Values operands) {
  Value* x = operands[0];
  Value* estimate = callLibrary(b, function, type, operands);
  if (b.isFast()) return estimate;
  if (function == MathFunction::Cbrt) return exactIfWholeRoot(b, x, estimate);
  if (Builder::lanesOf(x) != 0) return estimate;
  if (function == MathFunction::Exp10) return exactIfWhole(b, realLike(x, 10), x, estimate);
  return b.isGpu() && function == MathFunction::Pow ? exactIfWhole(b, x, operands[1], estimate)
                                                    : estimate;
}

/// LLVM's own saturating conversion takes a vector apart.
Value* saturateVector(Builder& b, Value* x, Type to) {
  Value* result = isSigned(to) ? b.CreateFPToSI(x, b.typeOf(to)) : b.CreateFPToUI(x, b.typeOf(to));
  const auto saturate = [&](Value* beyond, Wide value) {
    result =
        b.CreateSelect(beyond, b.integerLike(result, static_cast<std::int64_t>(value)), result);
  };
  saturate(b.CreateFCmpOGE(x, realLike(x, static_cast<double>(maxOf(to) + 1))), maxOf(to));
  saturate(b.CreateFCmpOLT(x, realLike(x, static_cast<double>(minOf(to)))), minOf(to));
  saturate(b.CreateFCmpUNO(x, x), 0);
  return result;
}

/// Before AVX-512, a vector of `int64` is converted lane by lane. Most hold indices, which are
/// small.
Value* convertWideIntegers(Builder& b, Value* integers, llvm::Type* result) {
  Value* low = b.CreateTrunc(integers, b.typeOf(Type::Int32));
  Value* fits = b.CreateAndReduce(b.CreateICmpEQ(b.CreateSExt(low, integers->getType()), integers));
  return b.choose(
      fits, [&] { return b.CreateSIToFP(low, result); },
      [&] { return b.CreateSIToFP(integers, result); });
}

/// Rounds halves away from zero.
Value* roundAway(Builder& b, Value* x, Type type) {
  const double belowHalf =
      type == Type::Float32 ? std::nextafter(0.5F, 0.0F) : std::nextafter(0.5, 0.0);
  Value* nudge = b.CreateCopySign(realLike(x, belowHalf), x);
  return b.CreateUnaryIntrinsic(intrinsic::trunc, b.CreateFAdd(x, nudge));
}

}  // namespace

Value* emitConvert(Builder& b, Value* value, Type from, Type to) {
  invariant(!isComplex(from) && !isComplex(to), "a complex conversion reached code generation");
  if (from == to) return value;
  if (isHalf(from)) return emitConvert(b, widenHalf(b, value, from), Type::Float32, to);
  if (isHalf(to)) return convertToHalf(b, value, from, to);
  llvm::Type* result = b.typeOf(to);
  if (isFloat(from)) {
    if (to == Type::Bool) return b.CreateFCmpUNE(value, realLike(value, 0));
    if (isFloat(to)) return b.CreateFPCast(value, result);
    if (result->isVectorTy()) return saturateVector(b, value, to);
    return b.CreateIntrinsic(result, isSigned(to) ? intrinsic::fptosi_sat : intrinsic::fptoui_sat,
                             {value});
  }
  if (to == Type::Bool) return b.CreateIsNotNull(value);
  if (!isFloat(to)) return b.CreateIntCast(value, result, isSigned(from));
  if (from == Type::Int64 && result->isVectorTy() && b.processor().vectorBits < 512)
    return convertWideIntegers(b, value, result);
  return isSigned(from) ? b.CreateSIToFP(value, result) : b.CreateUIToFP(value, result);
}

Value* emitMath(Builder& b, MathFunction function, Type type, Values operands) {
  Value* x = operands[0];
  if (const intrinsic::ID exact = exactIntrinsicOf(function); exact != intrinsic::not_intrinsic) {
    const bool skipsNan = function == MathFunction::Fmin || function == MathFunction::Fmax;
    if (skipsNan && !b.isGpu() && b.processor().vectorBits == 512)
      return b.CreateIntrinsic(x->getType(), exact, withoutLoneNan(b, x, operands[1]));
    return b.CreateIntrinsic(x->getType(), exact, operands);
  }
  switch (function) {
    case MathFunction::Clz: return b.CreateBinaryIntrinsic(intrinsic::ctlz, x, b.getFalse());
    case MathFunction::Ctz: return b.CreateBinaryIntrinsic(intrinsic::cttz, x, b.getFalse());
    case MathFunction::Product: return b.CreateFMul(x, operands[1]);
    case MathFunction::Round: return roundAway(b, x, type);
    case MathFunction::Rsqrt: return reciprocalRoot(b, x, type);
    case MathFunction::Ldexp: return scaleByPowerOfTwo(b, x, operands[1], type);
    case MathFunction::FrexpFraction:
    case MathFunction::FrexpExponent: return splitExponent(b, function, x, type);
    case MathFunction::Sqrt: {
      llvm::FastMathFlags flags;
      flags.setApproxFunc(b.isFast());
      return b.CreateUnaryIntrinsic(intrinsic::sqrt, x, flags);
    }
    case MathFunction::Hypot:
      if (!b.isGpu()) return emitInlineHypot(b, x, operands[1], type);
      if (type == Type::Float64) return hypotOnGpu(b, operands);
      break;
    case MathFunction::Pow:
      if (Value* power = wholePower(b, x, operands[1], type)) return power;
      [[fallthrough]];
    case MathFunction::Exp10:
    case MathFunction::Cbrt: return callPower(b, function, type, operands);
    default: break;
  }
  return callLibrary(b, function, type, operands);
}

}  // namespace ndk::codegen
