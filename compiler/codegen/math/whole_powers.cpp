#include "compiler/codegen/math/whole_powers.h"

#include <llvm/IR/PatternMatch.h>

#include <bit>
#include <cmath>

namespace ndk::codegen {
namespace {

using ir::Op;

/// Beyond this, the products take as long as the library does.
constexpr int kLargestExponent = 32;
/// Each rounding of a product, or of the reciprocal, is raised to a power too. Up to so many of
/// them stay within the bound.
constexpr int kMostRoundings = 3;

/// A value as its rounded part and, unless that is null, what the rounding lost.
struct Pair {
  Value* high = nullptr;
  Value* low = nullptr;
};

class Multiplier {
 public:
  Multiplier(Builder& b, Type type, bool compensates)
      : b_(b), type_(type), compensates_(compensates) {}

  Pair reciprocal(Value* x) {
    Value* one = llvm::ConstantFP::get(x->getType(), 1);
    Value* high = b_.binary(Op::Div, type_, one, x);
    return {high, compensates_ ? b_.binary(Op::Mul, type_, high, fma(b_.CreateFNeg(x), high, one))
                               : nullptr};
  }

  Pair product(const Pair& x, const Pair& y) {
    Value* high = b_.binary(Op::Mul, type_, x.high, y.high);
    if (!compensates_) return {high};
    Value* low = fma(x.high, y.high, b_.CreateFNeg(high));
    if (x.low != nullptr) low = fma(x.low, y.high, low);
    return {high, y.low != nullptr ? fma(x.high, y.low, low) : low};
  }

  /// What was lost is a NaN once anything has overflowed, and adding it would change a zero's sign.
  Value* rounded(const Pair& x) {
    if (x.low == nullptr) return x.high;
    Value* isSmaller = b_.CreateFCmpOLT(b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x.low),
                                        b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x.high));
    return b_.CreateSelect(isSmaller, b_.binary(Op::Add, type_, x.high, x.low), x.high);
  }

 private:
  Value* fma(Value* x, Value* y, Value* z) {
    return emitMath(b_, ir::MathFunction::Fma, type_, {x, y, z});
  }

  Builder& b_;
  Type type_;
  bool compensates_;
};

}  // namespace

Value* wholePower(Builder& b, Value* x, const Value* exponent, Type type) {
  const llvm::APFloat* constant = nullptr;
  if (!llvm::PatternMatch::match(exponent, llvm::PatternMatch::m_APFloat(constant)) ||
      !constant->isInteger())
    return nullptr;
  const double power = constant->convertToDouble();
  if (power == 0 || std::abs(power) > kLargestExponent) return nullptr;
  const auto count = static_cast<unsigned>(std::abs(power));
  const int roundings = static_cast<int>(power < 0 ? 2 * count : count) - 1;
  Multiplier multiplier(b, type, roundings > kMostRoundings && !b.isFast());
  const Pair base = power < 0 ? multiplier.reciprocal(x) : Pair{x};
  Pair result = base;
  for (unsigned bit = std::bit_floor(count) / 2; bit != 0; bit /= 2) {
    result = multiplier.product(result, result);
    if ((count & bit) != 0) result = multiplier.product(result, base);
  }
  return multiplier.rounded(result);
}

}  // namespace ndk::codegen
