#include "compiler/codegen/math/inline_math.h"

#include <cmath>
#include <numbers>
#include <span>

namespace ndk::codegen {
namespace {

// Minimax fits for the relative error of the whole function, highest power first.

/// (exp(r) - 1 - r) / r^2, for |r| up to log(2) / 2.
constexpr double kExpSingle[] = {0.0013814768, 0.008368737, 0.04166839, 0.16666521, 0.49999994};
constexpr double kExpDouble[] = {
    2.5000362493931453e-08, 2.7630290975167607e-07, 2.7557585726091505e-06, 2.480149298737513e-05,
    0.00019841269506959527, 0.0013888888943729178,  0.008333333333494449,   0.04166666666652982,
    0.16666666666666413,    0.5000000000000011};
/// (log(1 + f) - f) / f^2, for 1 + f from sqrt(1/2) to sqrt(2).
constexpr double kLogSingle[] = {0.08731096, -0.14306182, 0.14918597, -0.16570702,
                                 0.19962038, -0.25001746, 0.3333395,  -0.4999999};
/// (log(1 + f) - 2s) / s^3 in powers of s^2, where s is f / (2 + f).
constexpr double kLogDouble[] = {0.14796131032383064, 0.15314033307008668, 0.18183564964875382,
                                 0.22222198561591294, 0.2857142874249366,  0.3999999999941423,
                                 0.6666666666666734};

struct Format {
  int fractionBits;
  std::int64_t bias;
  /// Both are positive, their sum is log(2), and the first times any exponent is exact.
  double ln2High;
  double ln2Low;
  std::span<const double> expSeries;
};

constexpr Format kSingle{23, 127, 0x1.62ep-1, 3.1946184945309415e-05, kExpSingle};
constexpr Format kDouble{52, 1023, 0x1.62e42fefa2p-1, 7.371002565167799e-13, kExpDouble};

class Elementary {
 public:
  Elementary(Builder& b, const Value* like, Type type)
      : b_(b),
        isSingle_(type == Type::Float32),
        format_(isSingle_ ? kSingle : kDouble),
        reals_(like->getType()),
        words_(reals_->getWithNewType(b.getIntNTy(bitsOf(type)))) {}

  /// 2^n exp(r). The power is applied in two halves, so that overflow and subnormals come of
  /// themselves. Underflow is slow, so a result that is sure to be 0 gets halves of 0.
  Value* exp(Value* x) {
    const auto bias = static_cast<double>(format_.bias);
    Value* lowest = real(-2 * bias * std::numbers::ln2);
    Value* vanishing = real(-(bias + format_.fractionBits + 1) * std::numbers::ln2);
    Value* highest = real((bias + 1.25) * std::numbers::ln2);
    x = b_.CreateSelect(b_.CreateFCmpOLT(x, vanishing), lowest, x);
    x = b_.CreateSelect(b_.CreateFCmpOGT(x, highest), highest, x);
    // Adding this rounds to an integer, and leaves n + 2 * bias in the low bits.
    Value* rounder = real(std::ldexp(1.5, format_.fractionBits) + 2 * bias);
    Value* rounded = mulAdd(x, real(std::numbers::log2e), rounder);
    Value* n = b_.CreateFSub(rounded, rounder);
    Value* r = mulAdd(n, real(-format_.ln2Low), mulAdd(n, real(-format_.ln2High), x));
    Value* power = mulAdd(mulAdd(polynomial(r, format_.expSeries), r, real(1)), r, real(1));

    Value* half = b_.CreateAnd(b_.CreateShl(bits(rounded), format_.fractionBits - 1),
                               field(2 * format_.bias + 1));
    Value* rest = b_.CreateSub(b_.CreateShl(bits(rounded), format_.fractionBits), half);
    return b_.CreateFMul(b_.CreateFMul(power, fromBits(half)), fromBits(rest));
  }

  /// k log(2) + log(1 + f), where x is (1 + f) 2^k.
  Value* log(Value* x) {
    Value* pair = Builder::lanesOf(x) == 0
                      ? normalised(x)
                      : b_.choose(
                            b_.CreateAndReduce(isOrdinary(x)),
                            [&] { return b_.complex(x, real(0)); }, [&] { return normalised(x); });
    Value* least = bits(real(std::numbers::sqrt2 / 2));
    Value* excess = b_.CreateSub(bits(b_.real(pair)), least);
    Value* fraction = b_.CreateAnd(excess, (std::uint64_t{1} << format_.fractionBits) - 1);
    Value* f = b_.CreateFSub(fromBits(b_.CreateAdd(fraction, least)), real(1));
    Value* k = b_.CreateFAdd(exponentIn(excess), b_.imag(pair));
    if (isSingle_) {
      Value* small = mulAdd(b_.CreateFMul(f, f), polynomial(f, kLogSingle), f);
      return mulAdd(k, real(std::numbers::ln2), small);
    }
    Value* s = b_.CreateFDiv(f, b_.CreateFAdd(f, real(2)));
    Value* square = b_.CreateFMul(s, s);
    Value* small = mulAdd(s, mulAdd(square, polynomial(square, kLogDouble), b_.CreateFNeg(f)), f);
    return mulAdd(k, real(format_.ln2High), mulAdd(k, real(format_.ln2Low), small));
  }

  /// The plain formula, on legs that a power of two brings into range if their squares leave it.
  Value* hypot(Value* x, Value* y) {
    const auto squares = [&](Value* a, Value* c) {
      return b_.CreateFAdd(b_.CreateFMul(a, a), b_.CreateFMul(c, c));
    };
    const auto root = [&](Value* sum) {
      return b_.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, sum);
    };
    const auto isInfinite = [&](Value* leg) {
      return b_.CreateFCmpOEQ(b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, leg), real(HUGE_VAL));
    };
    Value* sum = squares(x, y);
    Value* isSmall = b_.CreateFCmpOLT(sum, fromBits(field(format_.fractionBits + 2)));
    Value* isOff = b_.CreateOr(isSmall, b_.CreateFCmpUGE(sum, real(HUGE_VAL)));
    const auto rescaled = [&] {
      const double far = isSingle_ ? 0x1p100 : 0x1p700;
      const auto factor = [&](double ifSmall) {
        return b_.CreateSelect(isOff, b_.CreateSelect(isSmall, real(ifSmall), real(1 / ifSmall)),
                               real(1));
      };
      Value* scale = factor(far);
      Value* length = root(squares(b_.CreateFMul(x, scale), b_.CreateFMul(y, scale)));
      return b_.CreateSelect(b_.CreateOr(isInfinite(x), isInfinite(y)), real(HUGE_VAL),
                             b_.CreateFMul(length, factor(1 / far)));
    };
    return b_.choose(b_.CreateNot(b_.anyLane(isOff)), [&] { return root(sum); }, rescaled);
  }

 private:
  /// True of positive, finite, normal numbers.
  Value* isOrdinary(Value* x) {
    return b_.CreateICmpSGE(b_.CreateAdd(bits(x), field(1)), field(2));
  }

  /// `x` scaled out of the subnormals, paired with what to add to its exponent. Where the logarithm
  /// is infinite or NaN, so is that.
  Value* normalised(Value* x) {
    Value* isTiny = b_.CreateFCmpOLT(x, fromBits(field(1)));
    Value* shift = b_.CreateSelect(isTiny, real(-64), real(0));
    shift = b_.CreateSelect(b_.CreateFCmpOLT(x, real(HUGE_VAL)), shift, x);
    shift = b_.CreateSelect(b_.CreateFCmpOEQ(x, real(0)), real(-HUGE_VAL), shift);
    shift = b_.CreateSelect(b_.CreateFCmpOLT(x, real(0)), llvm::ConstantFP::getNaN(reals_), shift);
    return b_.complex(b_.CreateFMul(x, b_.CreateSelect(isTiny, real(0x1p64), real(1))), shift);
  }

  Value* real(double value) const { return llvm::ConstantFP::get(reals_, value); }
  Value* field(std::int64_t exponent) const {
    return llvm::ConstantInt::get(words_, exponent << format_.fractionBits);
  }
  Value* bits(Value* x) { return b_.CreateBitCast(x, words_); }
  Value* fromBits(Value* word) { return b_.CreateBitCast(word, reals_); }

  Value* mulAdd(Value* x, Value* y, Value* z) {
    return b_.CreateIntrinsic(reals_, llvm::Intrinsic::fmuladd, {x, y, z});
  }

  /// A long one is taken as its odd and even terms, which do not wait for each other.
  Value* polynomial(Value* x, std::span<const double> coefficients) {
    const auto horner = [&](Value* at, std::size_t first, std::size_t step) {
      Value* sum = real(coefficients[first]);
      for (std::size_t k = first + step; k < coefficients.size(); k += step)
        sum = mulAdd(sum, at, real(coefficients[k]));
      return sum;
    };
    if (coefficients.size() < 8) return horner(x, 0, 1);
    Value* square = b_.CreateFMul(x, x);
    Value* odd = horner(square, coefficients.size() % 2, 2);
    return mulAdd(odd, x, horner(square, 1 - coefficients.size() % 2, 2));
  }

  /// The signed number in the exponent's bits. AVX2 neither shifts nor converts an `int64`.
  Value* exponentIn(Value* word) {
    if (isSingle_) return b_.CreateSIToFP(b_.CreateAShr(word, format_.fractionBits), reals_);
    Value* biased = b_.CreateLShr(b_.CreateAdd(word, field(format_.bias)), format_.fractionBits);
    return b_.CreateFSub(fromBits(b_.CreateOr(biased, bits(real(0x1p52)))),
                         real(0x1p52 + static_cast<double>(format_.bias)));
  }

  Builder& b_;
  bool isSingle_;
  const Format& format_;
  llvm::Type* reals_;
  llvm::Type* words_;
};

}  // namespace

Value* emitInlineExp(Builder& b, Value* x, Type type) { return Elementary(b, x, type).exp(x); }

Value* emitInlineLog(Builder& b, Value* x, Type type) { return Elementary(b, x, type).log(x); }

Value* emitInlineHypot(Builder& b, Value* x, Value* y, Type type) {
  return Elementary(b, x, type).hypot(x, y);
}

}  // namespace ndk::codegen
