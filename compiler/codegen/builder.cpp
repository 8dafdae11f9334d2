#include "compiler/codegen/builder.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "compiler/support/invariant.h"

namespace ndk::codegen {

using ir::Op;
namespace intrinsic = llvm::Intrinsic;

Builder::Builder(llvm::Function& function, Processor processor, bool strict, bool fast)
    : IRBuilder(llvm::BasicBlock::Create(function.getContext(), "entry", &function)),
      function_(function),
      processor_(processor),
      strict_(strict),
      fast_(fast) {}

llvm::Type* Builder::typeOf(Type type) {
  if (type == Type::Bool) return getInt1Ty();
  if (type == Type::Float32) return getFloatTy();
  if (type == Type::Float64) return getDoubleTy();
  if (!isComplex(type)) return bitsTypeOf(type);
  llvm::Type* part = typeOf(partOf(type));
  return llvm::StructType::get(part, part);
}

Value* Builder::constant(Type type, Bits bits) {
  if (isComplex(type)) {
    return complex(constant(partOf(type), {bits.real}), constant(partOf(type), {bits.imag}));
  }
  return fromBits(getInt(llvm::APInt(64, bits.real).trunc(bitsOf(type))), type);
}

Value* Builder::integerLike(const Value* like, std::int64_t value) {
  const llvm::APInt wide(64, static_cast<std::uint64_t>(value));
  return llvm::ConstantInt::get(like->getType(), wide.trunc(like->getType()->getIntegerBitWidth()));
}

Value* Builder::complex(Value* real, Value* imag) {
  Value* empty = llvm::PoisonValue::get(llvm::StructType::get(real->getType(), imag->getType()));
  return CreateInsertValue(CreateInsertValue(empty, real, 0), imag, 1);
}

Value* Builder::toBits(Value* value, Type type) {
  if (!isComplex(type)) return CreateZExtOrBitCast(value, bitsTypeOf(type));
  const Type part = partOf(type);
  Value* low = CreateZExt(toBits(real(value), part), bitsTypeOf(type));
  Value* high = CreateZExt(toBits(imag(value), part), bitsTypeOf(type));
  return CreateOr(low, CreateShl(high, bitsOf(part)));
}

Value* Builder::fromBits(Value* bits, Type type) {
  if (type == Type::Bool) return CreateIsNotNull(bits);
  if (!isComplex(type)) return CreateBitCast(bits, typeOf(type));
  const Type part = partOf(type);
  Value* low = fromBits(CreateTrunc(bits, bitsTypeOf(part)), part);
  Value* high = fromBits(CreateTrunc(CreateLShr(bits, bitsOf(part)), bitsTypeOf(part)), part);
  return complex(low, high);
}

Value* Builder::apply(const ir::Operation& operation, Values operands, bool reorder) {
  switch (operation.op) {
    case Op::Select:
      if (isComplex(operation.result)) {
        Value* re = CreateSelect(operands[0], real(operands[1]), real(operands[2]));
        return complex(re, CreateSelect(operands[0], imag(operands[1]), imag(operands[2])));
      }
      return CreateSelect(operands[0], operands[1], operands[2]);
    case Op::Convert: return emitConvert(*this, operands[0], operation.operand, operation.result);
    case Op::Bitcast: return fromBits(toBits(operands[0], operation.operand), operation.result);
    case Op::Complex: return complex(operands[0], operands[1]);
    case Op::Real: return real(operands[0]);
    case Op::Imag: return imag(operands[0]);
    case Op::Math:
      return emitMath(*this, static_cast<ir::MathFunction>(operation.tag), operation.operand,
                      operands);
    case Op::Remap:
      return remap(static_cast<ir::Boundary>(operation.tag), operands[0], operands[1]);
    default: break;
  }
  invariant(!isHalf(operation.operand) && !isComplex(operation.operand),
            "arithmetic on a half or complex type reached code generation");
  return isFloat(operation.operand) ? floatOperation(operation.op, operands, reorder)
                                    : integerOperation(operation.op, operation.operand, operands);
}

Value* Builder::floatOperation(Op op, Values operands, bool reorder) {
  llvm::FastMathFlags flags;
  flags.setAllowContract(!strict_);
  flags.setAllowReassoc(reorder && !strict_);
  Value* a = operands.front();
  Value* b = operands.back();
  switch (op) {
    case Op::Neg: return CreateFNegFMF(a, flags);
    case Op::Add: return CreateFAddFMF(a, b, flags);
    case Op::Sub: return CreateFSubFMF(a, b, flags);
    case Op::Mul: return CreateFMulFMF(a, b, flags);
    case Op::Div: {
      // `contract` would let a back end turn 1 / sqrt(x) into an approximation.
      llvm::FastMathFlags approximate;
      approximate.setApproxFunc(fast_);
      approximate.setAllowReciprocal(fast_);
      return CreateFDivFMF(a, b, approximate);
    }
    case Op::Min: return CreateMinimum(a, b);
    case Op::Max: return CreateMaximum(a, b);
    case Op::Eq: return CreateFCmpOEQ(a, b);
    case Op::Ne: return CreateFCmpUNE(a, b);
    case Op::Lt: return CreateFCmpOLT(a, b);
    case Op::Le: return CreateFCmpOLE(a, b);
    default: throw InternalError("an integer operation has float operands");
  }
}

Value* Builder::integerOperation(Op op, Type type, Values operands) {
  const bool sign = isSigned(type);
  Value* a = operands.front();
  Value* b = operands.back();
  switch (op) {
    case Op::Neg: return CreateNeg(a);
    case Op::Not: return CreateNot(a);
    case Op::Add: return CreateAdd(a, b);
    case Op::Sub: return CreateSub(a, b);
    case Op::Mul: return CreateMul(a, b);
    case Op::Div:
    case Op::Rem:
    case Op::FloorDiv:
    case Op::Mod: return divide(op, type, a, b);
    case Op::Min: return CreateBinaryIntrinsic(sign ? intrinsic::smin : intrinsic::umin, a, b);
    case Op::Max: return CreateBinaryIntrinsic(sign ? intrinsic::smax : intrinsic::umax, a, b);
    case Op::And: return CreateAnd(a, b);
    case Op::Or: return CreateOr(a, b);
    case Op::Xor: return CreateXor(a, b);
    case Op::Shl:
    case Op::Shr: return shift(op, type, a, b);
    case Op::Eq: return CreateICmpEQ(a, b);
    case Op::Ne: return CreateICmpNE(a, b);
    case Op::Lt: return sign ? CreateICmpSLT(a, b) : CreateICmpULT(a, b);
    case Op::Le: return sign ? CreateICmpSLE(a, b) : CreateICmpULE(a, b);
    default: throw InternalError("a leaf was taken for an operation");
  }
}

Value* Builder::divide(Op op, Type type, Value* a, Value* b) {
  const bool sign = isSigned(type);
  Value* one = integerLike(a, 1);
  // Divisors of 0 and -1 can trap. Dividing by 1 in their place gives their remainder, 0, and
  // their quotient is a * b. For a constant divisor all of this folds away.
  Value* traps = sign ? CreateICmpULE(CreateAdd(b, one), one) : CreateIsNull(b);
  const bool safe = traps == getFalse();
  Value* divisor = safe ? b : CreateSelect(traps, one, b);
  const auto remainder = [&] { return sign ? CreateSRem(a, divisor) : CreateURem(a, divisor); };
  const auto quotient = [&] {
    Value* plain = sign ? CreateSDiv(a, divisor) : CreateUDiv(a, divisor);
    return safe ? plain : CreateSelect(traps, CreateMul(a, b), plain);
  };

  const bool wantsQuotient = op == Op::Div || op == Op::FloorDiv;
  if (!sign || op == Op::Div || op == Op::Rem) return wantsQuotient ? quotient() : remainder();
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(b);
      known && known->getValue().isStrictlyPositive() && known->getValue().isPowerOf2()) {
    return wantsQuotient ? CreateAShr(a, known->getValue().logBase2())
                         : CreateAnd(a, known->getValue() - 1);
  }
  Value* rest = remainder();
  Value* inexact = CreateIsNotNull(rest);
  Value* roundedUp = CreateAnd(inexact, CreateIsNeg(CreateXor(rest, b)));
  if (!wantsQuotient) return CreateSelect(roundedUp, CreateAdd(rest, b), rest);
  Value* truncated = quotient();
  return CreateSub(truncated, CreateZExt(roundedUp, a->getType()));
}

/// PTX shifts everything out for a large count, but reads only 32 bits of it. LLVM drops a guard on
/// a 64-bit count as if it read them all, so it is not shown the shift.
Value* Builder::shiftInPtx(Op op, Value* a, Value* count) {
  const bool wide = a->getType()->isIntegerTy(64);
  llvm::Type* word = wide ? getInt64Ty() : getInt32Ty();
  if (count->getType()->isIntegerTy(64)) {
    count = CreateBinaryIntrinsic(intrinsic::umin, count, getInt64(64));
  }
  const std::string text =
      std::string(op == Op::Shl ? "shl.b" : "shr.u") + (wide ? "64" : "32") + " $0, $1, $2;";
  auto* code = llvm::InlineAsm::get(llvm::FunctionType::get(word, {word, getInt32Ty()}, false),
                                    text, wide ? "=l,l,r" : "=r,r,r", false);
  llvm::CallInst* call =
      CreateCall(code, {CreateZExt(a, word), CreateZExtOrTrunc(count, getInt32Ty())});
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  return CreateTrunc(call, a->getType());
}

Value* Builder::shift(Op op, Type type, Value* a, Value* count) {
  Value* most = integerLike(a, bitsOf(type) - 1);
  if (op == Op::Shr && isSigned(type)) {
    return CreateAShr(a, CreateBinaryIntrinsic(intrinsic::umin, count, most));
  }
  if (isGpu() && !llvm::isa<llvm::Constant>(count)) return shiftInPtx(op, a, count);
  Value* shifted = op == Op::Shl ? CreateShl(a, count) : CreateLShr(a, count);
  return CreateSelect(CreateICmpULE(count, most), shifted, integerLike(a, 0));
}

Value* Builder::remap(ir::Boundary mode, Value* index, Value* extent) {
  Value* one = integerLike(index, 1);
  // An extent of 1 gives the 0 that is due to an empty one.
  extent = CreateBinaryIntrinsic(intrinsic::smax, extent, one);
  if (mode == ir::Boundary::Nearest) {
    Value* below = CreateBinaryIntrinsic(intrinsic::smin, index, CreateSub(extent, one));
    return CreateBinaryIntrinsic(intrinsic::smax, below, integerLike(index, 0));
  }
  llvm::BasicBlock* inside = GetInsertBlock();
  llvm::BasicBlock* outside = newBlock("outside");
  llvm::BasicBlock* done = newBlock("remapped");
  CreateCondBr(CreateICmpULT(index, extent), done, outside,
               llvm::MDBuilder(getContext()).createLikelyBranchWeights());
  SetInsertPoint(outside);
  Value* remapped = remapOutside(mode, index, extent);
  continueIn(done);
  llvm::PHINode* result = CreatePHI(index->getType(), 2);
  result->addIncoming(index, inside);
  result->addIncoming(remapped, outside);
  return result;
}

/// Works in unsigned numbers, which hold twice any extent and the magnitude of any index.
Value* Builder::remapOutside(ir::Boundary mode, Value* index, Value* extent) {
  Value* one = integerLike(index, 1);
  Value* negative = CreateIsNeg(index);
  Value* last = CreateSub(extent, one);
  if (mode == ir::Boundary::Mirror) {
    Value* period = CreateBinaryIntrinsic(intrinsic::umax, CreateAdd(last, last), one);
    Value* phase = CreateURem(CreateSelect(negative, CreateNeg(index), index), period);
    return CreateBinaryIntrinsic(intrinsic::umin, phase, CreateSub(period, phase));
  }
  Value* reflected = CreateSelect(negative, CreateNot(index), index);
  if (mode == ir::Boundary::Wrap) {
    Value* phase = CreateURem(reflected, extent);
    return CreateSelect(negative, CreateSub(last, phase), phase);
  }
  invariant(mode == ir::Boundary::Reflect, "this boundary mode remaps no index");
  Value* phase = CreateURem(reflected, CreateAdd(extent, extent));
  return CreateBinaryIntrinsic(intrinsic::umin, phase, CreateSub(CreateAdd(extent, last), phase));
}

llvm::BasicBlock* Builder::newBlock(const char* name) {
  return llvm::BasicBlock::Create(getContext(), name, &function_);
}

void Builder::continueIn(llvm::BasicBlock* block) {
  block->moveAfter(GetInsertBlock());
  CreateBr(block);
  SetInsertPoint(block);
}

llvm::AllocaInst* Builder::allocate(llvm::Type* type, const llvm::Twine& name) {
  llvm::BasicBlock& entry = function_.getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type, nullptr, name);
}

llvm::GlobalVariable* Builder::constantData(llvm::StringRef bytes) {
  // The terminator makes it a C string, and keeps it from being empty, which PTX forbids.
  llvm::Constant* contents = llvm::ConstantDataArray::getString(getContext(), bytes);
  auto* data = new llvm::GlobalVariable(
      module(), contents->getType(), true, llvm::GlobalValue::PrivateLinkage, contents, "ndk$data",
      nullptr, llvm::GlobalValue::NotThreadLocal, globalPointerType()->getAddressSpace());
  data->setAlignment(llvm::Align(16));
  data->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
  return data;
}

void Builder::fence(bool withHost) {
  CreateFence(llvm::AtomicOrdering::SequentiallyConsistent,
              withHost ? llvm::SyncScope::ID{llvm::SyncScope::System} : deviceScope());
}

llvm::SyncScope::ID Builder::deviceScope() {
  if (!isGpu()) return llvm::SyncScope::System;
  return getContext().getOrInsertSyncScopeID("device");
}

}  // namespace ndk::codegen
