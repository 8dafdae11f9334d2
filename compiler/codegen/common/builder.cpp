#include "compiler/codegen/common/builder.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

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

llvm::Type* Builder::widened(llvm::Type* scalar) const {
  return lanes_ == 0 ? scalar : llvm::FixedVectorType::get(scalar, lanes_);
}

llvm::Type* Builder::typeOf(Type type) {
  if (type == Type::Bool) return widened(getInt1Ty());
  if (type == Type::Float32) return widened(getFloatTy());
  if (type == Type::Float64) return widened(getDoubleTy());
  if (!isComplex(type)) return bitsTypeOf(type);
  llvm::Type* part = typeOf(partOf(type));
  return llvm::StructType::get(part, part);
}

Value* Builder::constant(Type type, Bits bits) {
  if (isComplex(type)) {
    return complex(constant(partOf(type), {bits.real}), constant(partOf(type), {bits.imag}));
  }
  const llvm::APInt value = llvm::APInt(64, bits.real).trunc(bitsOf(type));
  return fromBits(llvm::ConstantInt::get(bitsTypeOf(type), value), type);
}

Value* Builder::integerLike(const Value* like, std::int64_t value) {
  const llvm::APInt wide(64, static_cast<std::uint64_t>(value));
  return llvm::ConstantInt::get(like->getType(),
                                wide.trunc(like->getType()->getScalarSizeInBits()));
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
  unsigned lanes = 0;
  for (const Value* operand : operands) lanes = std::max(lanes, lanesOf(operand));
  llvm::SmallVector<Value*, 3> alike;
  for (Value* operand : operands) alike.push_back(lanes == 0 ? operand : splat(operand, lanes));
  const unsigned outer = std::exchange(lanes_, lanes);
  Value* result = dispatch(operation, alike, reorder);
  lanes_ = outer;
  return result;
}

Value* Builder::dispatch(const ir::Operation& operation, Values operands, bool reorder) {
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
  flags.setAllowContract(!strict_ && isGpu());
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

Value* Builder::multiplyAdd(Value* x, Value* y, Value* z, bool reorder) {
  const unsigned lanes = std::max({lanesOf(x), lanesOf(y), lanesOf(z)});
  std::array operands{x, y, z};
  for (Value*& operand : operands) operand = lanes == 0 ? operand : splat(operand, lanes);
  llvm::FastMathFlags flags;
  flags.setAllowReassoc(reorder);
  return CreateIntrinsic(operands[0]->getType(), intrinsic::fmuladd, operands, flags);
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
    case Op::Mod: return divideNarrowly(op, type, a, b);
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

/// Vectors of 64 bits are divided lane by lane, but most hold indices, which fit in 31.
Value* Builder::divideNarrowly(Op op, Type type, Value* a, Value* b) {
  if (lanes_ == 0 || bitsOf(type) < 64 || llvm::isa<llvm::Constant>(b))
    return divide(op, type, a, b);
  const auto narrow = [&] {
    llvm::Type* words = typeOf(Type::Int32);
    const Op truncating = op == Op::Div || op == Op::FloorDiv ? Op::Div : Op::Rem;
    return CreateZExt(divide(truncating, Type::Int32, CreateTrunc(a, words), CreateTrunc(b, words)),
                      a->getType());
  };
  Value* fits = CreateICmpULE(CreateOr(a, b), integerLike(a, INT32_MAX));
  return choose(CreateAndReduce(fits), narrow, [&] { return divide(op, type, a, b); });
}

Value* Builder::divide(Op op, Type type, Value* a, Value* b) {
  const bool sign = isSigned(type);
  Value* one = integerLike(a, 1);
  // Divisors of 0 and -1 can trap. Dividing by 1 in their place gives their remainder, 0, and
  // their quotient is a * b. For a constant divisor all of this folds away.
  Value* traps = sign ? CreateICmpULE(CreateAdd(b, one), one) : CreateIsNull(b);
  const bool safe = traps == constant(Type::Bool, {});
  Value* divisor = safe ? b : CreateSelect(traps, one, b);
  // No processor divides vectors of integers, but `float64` does it exactly up to 32 bits.
  const bool byFloats = lanes_ != 0 && bitsOf(type) <= 32 && !llvm::isa<llvm::Constant>(divisor);
  const auto truncating = [&] {
    if (!byFloats) return sign ? CreateSDiv(a, divisor) : CreateUDiv(a, divisor);
    Value* dividend = emitConvert(*this, a, type, Type::Float64);
    Value* ratio = CreateFDiv(dividend, emitConvert(*this, divisor, type, Type::Float64));
    return sign ? CreateFPToSI(ratio, a->getType()) : CreateFPToUI(ratio, a->getType());
  };
  const auto remainder = [&] {
    if (byFloats) return CreateSub(a, CreateMul(truncating(), divisor));
    return sign ? CreateSRem(a, divisor) : CreateURem(a, divisor);
  };
  const auto quotient = [&] {
    Value* plain = truncating();
    return safe ? plain : CreateSelect(traps, CreateMul(a, b), plain);
  };

  const bool wantsQuotient = op == Op::Div || op == Op::FloorDiv;
  if (!sign || op == Op::Div || op == Op::Rem) return wantsQuotient ? quotient() : remainder();
  if (const llvm::APInt* known = nullptr;
      match(b, llvm::PatternMatch::m_Power2(known)) && known->isStrictlyPositive()) {
    return wantsQuotient ? CreateAShr(a, known->logBase2()) : CreateAnd(a, *known - 1);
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
  const auto emit = [mode](Builder& b, Values operands) {
    return b.choose(
        b.CreateNot(b.anyLane(b.CreateICmpUGE(operands[0], operands[1]))),
        [&] { return operands[0]; },
        [&] { return b.remapOutside(mode, operands[0], operands[1]); });
  };
  if (lanes_ == 0) return emit(*this, {index, extent});
  return callOutlined("remap" + std::to_string(static_cast<int>(mode)), {index, extent}, emit);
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

unsigned Builder::lanesOf(const Value* value) {
  const llvm::Type* type = value->getType();
  if (type->isStructTy()) type = type->getStructElementType(0);
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector ? vector->getNumElements() : 0;
}

Value* Builder::splat(Value* value, unsigned lanes) {
  if (lanesOf(value) != 0) return value;
  if (!value->getType()->isStructTy()) return CreateVectorSplat(lanes, value);
  Value* reals = splat(real(value), lanes);
  return complex(reals, splat(imag(value), lanes));
}

Value* Builder::slice(Value* vector, unsigned first, unsigned count) {
  if (count == lanesOf(vector)) return vector;
  return CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0));
}

Value* Builder::anyLane(Value* mask) { return lanesOf(mask) == 0 ? mask : CreateOrReduce(mask); }

Value* Builder::choose(Value* likely, Emit then, Emit otherwise) {
  std::array blocks{newBlock("likely"), newBlock("unlikely")};
  llvm::BasicBlock* done = newBlock("chosen");
  CreateCondBr(likely, blocks[0], blocks[1],
               llvm::MDBuilder(getContext()).createLikelyBranchWeights());
  std::array<Value*, 2> values{};
  for (std::size_t side = 0; side < 2; ++side) {
    SetInsertPoint(blocks[side]);
    values[side] = (side == 0 ? then : otherwise)();
    blocks[side] = CreateBr(done)->getParent();
  }
  done->moveAfter(blocks[1]);
  SetInsertPoint(done);
  if (values[0]->getType()->isVoidTy()) return values[0];
  llvm::PHINode* result = CreatePHI(values[0]->getType(), 2);
  for (std::size_t side = 0; side < 2; ++side) result->addIncoming(values[side], blocks[side]);
  return result;
}

Value* Builder::callPure(const std::string& name, Values operands) {
  llvm::SmallVector<llvm::Type*, 2> parameters;
  for (const Value* operand : operands) parameters.push_back(operand->getType());
  llvm::FunctionCallee callee =
      module().getOrInsertFunction(name, llvm::FunctionType::get(parameters[0], parameters, false));
  auto* declaration = llvm::cast<llvm::Function>(callee.getCallee());
  declaration->setDoesNotAccessMemory();
  declaration->setDoesNotThrow();
  declaration->setWillReturn();
  return CreateCall(callee, operands);
}

Value* Builder::callOutlined(const std::string& name, Values operands,
                             llvm::function_ref<Value*(Builder&, Values)> define) {
  const std::string symbol = "ndk." + name + "." + std::to_string(lanesOf(operands[0])) + "x" +
                             std::to_string(operands[0]->getType()->getScalarSizeInBits()) + "." +
                             std::to_string(processor_.vectorBits);
  Value* call = callPure(symbol, operands);
  llvm::Function& callee = *module().getFunction(symbol);
  if (!callee.isDeclaration()) return call;
  callee.setLinkage(llvm::GlobalValue::InternalLinkage);
  callee.addFnAttr(llvm::Attribute::NoInline);
  setProcessor(callee, processor_);
  Builder inner(callee, processor_, true, false);
  llvm::SmallVector<Value*, 2> parameters;
  for (llvm::Argument& parameter : callee.args()) parameters.push_back(&parameter);
  inner.CreateRet(define(inner, parameters));
  return call;
}

void Builder::setUnrolling(llvm::Instruction* backEdge, int factor) {
  if (factor == 0) return;
  llvm::LLVMContext& context = getContext();
  llvm::SmallVector<llvm::Metadata*, 2> hint{llvm::MDString::get(
      context, factor == 1 ? "llvm.loop.unroll.disable" : "llvm.loop.unroll.count")};
  if (factor != 1) hint.push_back(llvm::ConstantAsMetadata::get(getInt32(factor)));
  llvm::MDNode* loop =
      llvm::MDNode::getDistinct(context, {nullptr, llvm::MDNode::get(context, hint)});
  loop->replaceOperandWith(0, loop);
  backEdge->setMetadata(llvm::LLVMContext::MD_loop, loop);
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

void setProcessor(llvm::Function& function, const Processor& processor) {
  if (processor.name) function.addFnAttr("target-cpu", processor.name);
}

}  // namespace ndk::codegen
