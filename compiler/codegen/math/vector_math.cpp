#include "compiler/codegen/math/vector_math.h"

#include <fmt/format.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>
#include <limits>

#include "compiler/codegen/math/exact_powers.h"

// Each function, its name in SLEEF, its accuracy there for `float32` and `float64`, and the
// magnitude beyond which SLEEF overflows too soon, or 0. Only in the `cinz` and `finz` forms is a
// lane's result independent of its neighbours.
// clang-format off
#define NDK_SLEEF_FUNCTIONS(X)                                                                  \
  X(Cbrt, cbrt, u35, u10, 0) X(Exp2, exp2, u10, u10, 0) X(Exp10, exp10, u10, u10, 0)            \
  X(Expm1, expm1, u10, u10, 0) X(Log2, log2, u10, u10, 0) X(Log10, log10, u10, u10, 0)          \
  X(Log1p, log1p, u10, u10, 1e37) X(Pow, pow, u10, u10, 0)                                      \
  X(Sin, sin, u35, u10, 0) X(Cos, cos, u35, u10, 0) X(Tan, tan, u35, u10, 0)                    \
  X(Asin, asin, u35, u10, 0) X(Acos, acos, u35, u10, 0) X(Atan, atan, u35, u10, 0)              \
  X(Atan2, atan2, u10, u10, 0) X(Sinh, sinh, u10, u10, 88) X(Cosh, cosh, u10, u10, 88)          \
  X(Tanh, tanh, u35, u10, 0) X(Asinh, asinh, u10, u10, 1e18) X(Acosh, acosh, u10, u10, 1e18)    \
  X(Atanh, atanh, u10, u10, 0) X(Erf, erf, u10, u10, 0) X(Erfc, erfc, u15, u15, 0)
#define NDK_SLEEF_FORMS(X, name, f, d)                                      \
  X(Sleef_cinz_##name##f4_##f##sse2) X(Sleef_cinz_##name##d2_##d##sse2)     \
  X(Sleef_finz_##name##f8_##f##avx2) X(Sleef_finz_##name##d4_##d##avx2)     \
  X(Sleef_finz_##name##f16_##f##avx512f) X(Sleef_finz_##name##d8_##d##avx512f)
// clang-format on

// sleef.h declares only what the including file is compiled for. Just the addresses are needed.
#define NDK_DECLARE(symbol) extern "C" void symbol();
#define NDK_DECLARE_FORMS(function, name, f, d, limit) NDK_SLEEF_FORMS(NDK_DECLARE, name, f, d)
NDK_SLEEF_FUNCTIONS(NDK_DECLARE_FORMS)

namespace ndk::codegen {
namespace {

using ir::MathFunction;

struct SleefFunction {
  MathFunction function;
  const char* name;
  const char* singleAccuracy;
  const char* doubleAccuracy;
  double limit;
};

#define NDK_ENTRY(function, name, f, d, limit) {MathFunction::function, #name, #f, #d, limit},
constexpr SleefFunction kSleef[] = {NDK_SLEEF_FUNCTIONS(NDK_ENTRY)};

#define NDK_SYMBOL(symbol) {#symbol, &(symbol)},
#define NDK_SYMBOL_FORMS(function, name, f, d, limit) NDK_SLEEF_FORMS(NDK_SYMBOL, name, f, d)
constexpr LibrarySymbol kSymbols[] = {NDK_SLEEF_FUNCTIONS(NDK_SYMBOL_FORMS)};

/// Applies `emit` to `width` lanes at a time.
Value* inPieces(Builder& b, Values operands, unsigned width,
                llvm::function_ref<Value*(Values)> emit) {
  llvm::SmallVector<Value*> results;
  for (unsigned first = 0; first < Builder::lanesOf(operands[0]); first += width) {
    llvm::SmallVector<Value*, 2> pieces;
    for (Value* operand : operands) pieces.push_back(b.slice(operand, first, width));
    results.push_back(emit(pieces));
  }
  return results.size() == 1 ? results[0] : llvm::concatenateVectors(b, results);
}

Value* callLaneByLane(Builder& caller, MathFunction function, Type type, Values operands) {
  const std::string name = fmt::format("math{}f{}", static_cast<int>(function), bitsOf(type));
  return caller.callOutlined(name, operands, [&](Builder& b, Values vectors) {
    Value* result = vectors[0];
    for (unsigned lane = 0; lane < Builder::lanesOf(result); ++lane) {
      llvm::SmallVector<Value*, 2> scalars;
      for (Value* vector : vectors) scalars.push_back(b.CreateExtractElement(vector, lane));
      result = b.CreateInsertElement(
          result, b.apply({ir::Op::Math, type, type, static_cast<int>(function)}, scalars), lane);
    }
    return result;
  });
}

Value* callSleef(Builder& b, const SleefFunction& entry, Type type, Values operands) {
  const unsigned bits = b.processor().vectorBits;
  const char* narrower = bits == 256 ? "avx2" : "sse2";
  const bool single = type == Type::Float32;
  const std::string name = fmt::format(
      "Sleef_{}inz_{}{}{}_{}{}", bits == 128 ? 'c' : 'f', entry.name, single ? 'f' : 'd',
      Builder::lanesOf(operands[0]), single ? entry.singleAccuracy : entry.doubleAccuracy,
      bits == 512 ? "avx512f" : narrower);
  return b.callPure(name, operands);
}

/// `-lm` brings in these functions of libmvec, from glibc 2.22 on.
bool isInLibmvec(MathFunction function) {
  using enum MathFunction;
  return function == Sin || function == Cos || function == Pow;
}

Value* callLibmvec(Builder& b, const char* name, Type type, Values operands) {
  const unsigned bits = b.processor().vectorBits;
  const char narrower = bits == 256 ? 'd' : 'b';
  return b.callPure(
      fmt::format("_ZGV{}N{}{}_{}{}", bits == 512 ? 'e' : narrower, Builder::lanesOf(operands[0]),
                  std::string(operands.size(), 'v'), name, type == Type::Float32 ? "f" : ""),
      operands);
}

/// A vector of fewer lanes than a register has is padded with ones.
Value* inRegisters(Builder& b, Values operands, Type type,
                   llvm::function_ref<Value*(Values)> emit) {
  const unsigned width = b.processor().vectorBits / bitsOf(type);
  const unsigned lanes = Builder::lanesOf(operands[0]);
  if (lanes >= width) return inPieces(b, operands, width, emit);
  llvm::SmallVector<Value*, 2> padded;
  for (Value* operand : operands) {
    padded.push_back(b.CreateShuffleVector(operand, llvm::ConstantFP::get(operand->getType(), 1),
                                           llvm::createSequentialMask(0, width, 0)));
  }
  return b.slice(emit(padded), 0, lanes);
}

/// Near zero these functions round to their argument, which SLEEF may halve to +0.
Value* keepTinyArguments(Builder& b, MathFunction function, Value* x, Value* result) {
  using enum MathFunction;
  constexpr MathFunction kLikeIdentity[] = {Expm1, Log1p, Tan, Sinh, Tanh, Asinh, Atanh};
  if (std::ranges::count(kLikeIdentity, function) == 0) return result;
  Value* magnitude = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
  return b.CreateSelect(b.CreateFCmpOLT(magnitude, llvm::ConstantFP::get(x->getType(), 1e-30)), x,
                        result);
}

/// The mask of the lanes in which SLEEF may have overflowed too soon, or null.
Value* lanesToRedo(Builder& b, const SleefFunction& entry, Type type, Value* x, Value* result) {
  const auto exceeds = [&](Value* value, double limit) {
    return b.CreateFCmpOGT(b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value),
                           llvm::ConstantFP::get(value->getType(), limit));
  };
  const bool single = type == Type::Float32;
  if (entry.function == MathFunction::Pow) return exceeds(result, single ? 1e38 : 1e308);
  return entry.limit != 0 ? exceeds(x, entry.limit) : nullptr;
}

/// `result`, but with libm's in `lanes`, which are seldom any.
Value* redone(Builder& b, MathFunction function, Type type, Values operands, Value* result,
              Value* lanes) {
  return b.choose(
      b.CreateNot(b.anyLane(lanes)), [&] { return result; },
      [&] { return b.CreateSelect(lanes, callLaneByLane(b, function, type, operands), result); });
}

}  // namespace

Value* emitVectorCall(Builder& b, MathFunction function, Type type, Values operands) {
  const auto* entry = std::ranges::find(kSleef, function, &SleefFunction::function);
  if (!b.processor().hasSleef && isInLibmvec(function)) {
    Value* result = inRegisters(
        b, operands, type, [&](Values piece) { return callLibmvec(b, entry->name, type, piece); });
    if (function != MathFunction::Pow || b.isFast()) return result;
    return redone(b, function, type, operands, result,
                  mayBeWholePower(b, operands[0], operands[1]));
  }
  if (entry == std::end(kSleef) || !b.processor().hasSleef)
    return callLaneByLane(b, function, type, operands);
  Value* result = inRegisters(b, operands, type,
                              [&](Values piece) { return callSleef(b, *entry, type, piece); });
  result = keepTinyArguments(b, function, operands[0], result);
  Value* beyond = lanesToRedo(b, *entry, type, operands[0], result);
  return beyond ? redone(b, function, type, operands, result, beyond) : result;
}

Value* emitRefinedRsqrt(Builder& b, Value* x, bool isNormal) {
  const bool isFine = b.processor().vectorBits == 512;  // 14 bits and subnormals, or else 12 bits.
  Value* estimate = inRegisters(b, x, Type::Float32, [&](Values piece) {
    if (!isFine) return b.CreateIntrinsic(llvm::Intrinsic::x86_avx_rsqrt_ps_256, {piece[0]});
    return b.CreateIntrinsic(llvm::Intrinsic::x86_avx512_rsqrt14_ps_512,
                             {piece[0], piece[0], b.getInt16(0xffff)});
  });
  const auto real = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
  // One step of Newton's method always falls short. From 12 bits that shows, so it aims high.
  Value* excess =
      b.CreateFMA(b.CreateFMul(x, estimate), estimate, real(isFine ? -1 : -1 - 0x1p-22));
  // Zero and infinity make that x86's negative NaN. As an integer it is beyond -1, which leaves
  // their exact estimates as they are; and an integer minimum does not compete with the products.
  Value* bits = b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, b.toBits(excess, Type::Float32),
                                        b.toBits(real(-1), Type::Float32));
  Value* refined =
      b.CreateFMA(b.CreateFMul(estimate, real(-0.5)), b.fromBits(bits, Type::Float32), estimate);
  if (isFine || isNormal) return refined;
  Value* isTiny = b.CreateFCmpOLT(x, real(std::numeric_limits<float>::min()));
  return b.choose(
      b.CreateNot(b.anyLane(isTiny)), [&] { return refined; },
      [&] {
        Value* root = b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x);
        return b.CreateSelect(isTiny, b.CreateFDiv(real(1), root), refined);
      });
}

bool hasOwnVectorForm(MathFunction function) {
  return function == MathFunction::Rsqrt ||
         std::ranges::count(kSleef, function, &SleefFunction::function) != 0;
}

std::span<const LibrarySymbol> vectorMathSymbols() { return kSymbols; }

}  // namespace ndk::codegen
