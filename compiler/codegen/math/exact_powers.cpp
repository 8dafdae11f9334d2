#include "compiler/codegen/math/exact_powers.h"

namespace ndk::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;

/// No float but 1 is a perfect power of a higher order than this, or has one that is finite.
constexpr double kHighestOrder = 2048;

Value* real(const Value* like, double value) {
  return llvm::ConstantFP::get(like->getType(), value);
}

Value* isWhole(Builder& b, Value* x) {
  return b.CreateFCmpOEQ(b.CreateUnaryIntrinsic(intrinsic::trunc, x), x);
}

/// True of an integer other than 0, or with a negative exponent of a power of two.
Value* suitsAsBase(Builder& b, Value* base, Value* exponent) {
  llvm::Type* type = base->getType();
  const unsigned width = type->getScalarSizeInBits();
  Value* bits = b.CreateBitCast(base, type->getWithNewType(b.getIntNTy(width)));
  Value* suits =
      b.CreateSelect(b.CreateFCmpOLT(exponent, real(exponent, 0)),
                     b.CreateIsNull(b.CreateShl(bits, width == 32 ? 9 : 12)), isWhole(b, base));
  return b.CreateAnd(suits, b.CreateFCmpONE(base, real(base, 0)));
}

Value* suitsAsExponent(Builder& b, Value* exponent) {
  Value* highest = real(exponent, kHighestOrder);
  return b.CreateAnd(isWhole(b, b.CreateFMul(exponent, highest)),
                     b.CreateFCmpOLE(b.CreateUnaryIntrinsic(intrinsic::fabs, exponent), highest));
}

/// Finds a power by roots, a reciprocal, squares and products, and gives up at the first that is
/// not exact. If the result is a float, so is every step on the way to it.
class ExactPower {
 public:
  ExactPower(Builder& b, Value* base, Value* exponent)
      : b_(b), base_(cell(base)), exponent_(cell(exponent)), inexact_(b.newBlock("inexact")) {}

  Value* orElse(Value* estimate) {
    Value* result = cell(estimate);
    takeRoots();
    invertIfNegative();
    Value* power = multiplyOut();
    b_.CreateStore(power, result);
    b_.continueIn(inexact_);
    return get(result);
  }

 private:
  Value* cell(Value* value) {
    Value* slot = b_.allocate(value->getType());
    b_.CreateStore(value, slot);
    return slot;
  }

  Value* get(Value* slot) {
    return b_.CreateLoad(llvm::cast<llvm::AllocaInst>(slot)->getAllocatedType(), slot);
  }

  void leaveUnless(Value* condition, llvm::BasicBlock* target) {
    llvm::BasicBlock* next = b_.newBlock("exact");
    b_.CreateCondBr(condition, next, target);
    b_.SetInsertPoint(next);
  }

  /// Goes on only if `x * y` is exactly `product`, and finite.
  void check(Value* x, Value* y, Value* product) {
    Value* error = b_.CreateFMA(x, y, b_.CreateFNeg(product));
    leaveUnless(b_.CreateFCmpOEQ(error, real(x, 0)), inexact_);
  }

  Value* times(Value* x, Value* y) {
    Value* product = b_.CreateFMul(x, y);
    check(x, y, product);
    return product;
  }

  /// `body` leaves through the block that it is given.
  void repeat(llvm::function_ref<void(llvm::BasicBlock*)> body) {
    llvm::BasicBlock* top = b_.newBlock("repeat");
    llvm::BasicBlock* done = b_.newBlock("repeated");
    b_.continueIn(top);
    body(done);
    b_.setUnrolling(b_.CreateBr(top), 1);
    b_.SetInsertPoint(done);
  }

  void takeRoots() {
    repeat([&](llvm::BasicBlock* done) {
      Value* exponent = get(exponent_);
      leaveUnless(b_.CreateNot(isWhole(b_, exponent)), done);
      Value* base = get(base_);
      Value* root = b_.CreateUnaryIntrinsic(intrinsic::sqrt, base);
      check(root, root, base);
      b_.CreateStore(root, base_);
      b_.CreateStore(b_.CreateFAdd(exponent, exponent), exponent_);
    });
  }

  void invertIfNegative() {
    llvm::BasicBlock* done = b_.newBlock("positive");
    Value* exponent = get(exponent_);
    leaveUnless(b_.CreateFCmpOLT(exponent, real(exponent, 0)), done);
    Value* base = get(base_);
    Value* inverse = b_.CreateFDiv(real(base, 1), base);
    check(inverse, base, real(base, 1));
    b_.CreateStore(inverse, base_);
    b_.CreateStore(b_.CreateFNeg(exponent), exponent_);
    b_.continueIn(done);
  }

  Value* multiplyOut() {
    Value* one = real(get(base_), 1);
    Value* power = cell(one);
    Value* bits = cell(b_.CreateFPToUI(get(exponent_), b_.getInt32Ty()));
    repeat([&](llvm::BasicBlock* done) {
      Value* base = get(base_);
      Value* factor = b_.CreateSelect(b_.CreateTrunc(get(bits), b_.getInt1Ty()), base, one);
      b_.CreateStore(times(get(power), factor), power);
      b_.CreateStore(b_.CreateLShr(get(bits), 1), bits);
      leaveUnless(b_.CreateIsNotNull(get(bits)), done);
      b_.CreateStore(times(base, base), base_);
    });
    return get(power);
  }

  Builder& b_;
  Value* base_;
  Value* exponent_;
  llvm::BasicBlock* inexact_;
};

}  // namespace

Value* mayBeWholePower(Builder& b, Value* base, Value* exponent) {
  return b.CreateAnd(suitsAsBase(b, base, exponent), suitsAsExponent(b, exponent));
}

Value* exactIfWhole(Builder& b, Value* base, Value* exponent, Value* estimate) {
  const auto ifRare = [&](Value* condition, Builder::Emit emit) {
    return b.choose(b.CreateNot(condition), [&] { return estimate; }, emit);
  };
  return ifRare(suitsAsBase(b, base, exponent), [&] {
    return ifRare(suitsAsExponent(b, exponent),
                  [&] { return ExactPower(b, base, exponent).orElse(estimate); });
  });
}

// Such a root has at most a third of the digits, so rounding off most of the others finds it.
Value* exactIfWholeRoot(Builder& b, Value* cube, Value* estimate) {
  llvm::Type* type = cube->getType();
  const unsigned width = type->getScalarSizeInBits();
  const std::int64_t half = std::int64_t{1} << (width == 32 ? 14 : 33);
  Value* bits = b.CreateBitCast(estimate, type->getWithNewType(b.getIntNTy(width)));
  bits = b.CreateAnd(b.CreateAdd(bits, Builder::integerLike(bits, half)),
                     Builder::integerLike(bits, -2 * half));
  Value* root = b.CreateBitCast(bits, type);
  Value* square = b.CreateFMul(root, root);
  Value* isExact = b.CreateFCmpOEQ(b.CreateFMA(square, root, b.CreateFNeg(cube)), real(cube, 0));
  Value* isLarge = b.CreateFCmpOGE(square, real(square, 1));
  return b.CreateSelect(b.CreateAnd(isExact, isLarge), root, estimate);
}

}  // namespace ndk::codegen
