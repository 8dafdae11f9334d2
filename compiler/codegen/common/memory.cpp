#include "compiler/codegen/common/memory.h"

#include <llvm/IR/InlineAsm.h>

#include <cstddef>
#include <optional>
#include <string>

#include "compiler/support/invariant.h"
#include "runtime/descriptor/descriptor.h"

namespace ndk::codegen {
namespace {

using ir::Combine;
using ir::Op;
using Rmw = llvm::AtomicRMWInst::BinOp;

constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;

Value* byteOffset(Builder& b, Value* address, std::size_t bytes) {
  return b.CreateConstInBoundsGEP1_64(b.getInt8Ty(), address, bytes);
}

Place realPart(const Place& place) { return {place.address, partOf(place.type), place.readOnly}; }

Place imagPart(Builder& b, const Place& place) {
  const Type part = partOf(place.type);
  return {byteOffset(b, place.address, sizeOf(part)), part, place.readOnly};
}

/// How `count` adjacent values of a real type are moved by one instruction: as a vector of words,
/// each of which packs several values where they are narrower than a register.
class Packing {
 public:
  Packing(Builder& b, Type type, int count)
      : b_(b),
        type_(type),
        count_(count),
        perWord_(b.isGpu() ? std::clamp(4 / sizeOf(type), 1, count) : 1),
        value_(type == Type::Bool ? b.getInt8Ty() : b.typeOf(type)),
        word_(perWord_ == 1 ? value_ : b.getIntNTy(perWord_ * bitsOf(type))) {}

  llvm::Type* whole() const { return vectorOf(word_, count_ / perWord_); }
  llvm::Align alignment() const {
    return llvm::Align(static_cast<std::uint64_t>(b_.isGpu() ? count_ : 1) * sizeOf(type_));
  }

  std::vector<Value*> unpack(Value* whole) const {
    std::vector<Value*> values;
    for (int i = 0; i < count_; ++i) {
      Value* word = count_ == perWord_ ? whole : b_.CreateExtractElement(whole, i / perWord_);
      if (const int shift = i % perWord_ * bitsOf(type_)) word = b_.CreateLShr(word, shift);
      Value* value = b_.CreateTrunc(word, value_);
      values.push_back(type_ == Type::Bool ? b_.fromBits(value, type_) : value);
    }
    return values;
  }

  Value* pack(Values values) const {
    llvm::SmallVector<Value*> stored;
    for (Value* value : values) stored.push_back(b_.CreateZExt(value, value_));
    llvm::SmallVector<Value*> words;
    for (int i = 0; i < count_; i += perWord_) {
      words.push_back(b_.CreateBitCast(gather(Values(stored).slice(i, perWord_)), word_));
    }
    return gather(words);
  }

 private:
  static llvm::Type* vectorOf(llvm::Type* type, std::size_t count) {
    return count == 1 ? type : llvm::FixedVectorType::get(type, count);
  }

  Value* gather(Values values) const {
    if (values.size() == 1) return values[0];
    Value* vector = llvm::PoisonValue::get(vectorOf(values[0]->getType(), values.size()));
    for (std::size_t i = 0; i < values.size(); ++i) {
      vector = b_.CreateInsertElement(vector, values[i], i);
    }
    return vector;
  }

  Builder& b_;
  Type type_;
  int count_;
  int perWord_;
  llvm::Type* value_;
  llvm::Type* word_;
};

Value* combineComplex(Builder& b, Combine combine, Type type, Value* x, Value* y) {
  const Type part = partOf(type);
  Value* const xr = b.real(x);
  Value* const xi = b.imag(x);
  Value* const yr = b.real(y);
  Value* const yi = b.imag(y);
  if (combine == Combine::Add) {
    Value* real = b.binary(Op::Add, part, xr, yr);
    return b.complex(real, b.binary(Op::Add, part, xi, yi));
  }
  invariant(combine == Combine::Mul, "complex numbers only add and multiply");
  const auto products = [&](Op op, Value* timesReal, Value* timesImag) {
    Value* first = b.binary(Op::Mul, part, xr, timesReal);
    return b.binary(op, part, first, b.binary(Op::Mul, part, xi, timesImag));
  };
  Value* real = products(Op::Sub, yr, yi);
  return b.complex(real, products(Op::Add, yi, yr));
}

Value* combineReal(Builder& b, Combine combine, Type type, Value* x, Value* y) {
  const auto choose = [&](Op number, Op truth) {
    return b.binary(type == Type::Bool ? truth : number, type, x, y);
  };
  switch (combine) {
    case Combine::Add: return choose(Op::Add, Op::Or);
    case Combine::Mul: return choose(Op::Mul, Op::And);
    case Combine::Min: return choose(Op::Min, Op::And);
    case Combine::Max: return choose(Op::Max, Op::Or);
    case Combine::Fmin:
    case Combine::Fmax: return emitMath(b, functionOf(combine), type, {x, y});
    case Combine::And: return b.binary(Op::And, type, x, y);
    case Combine::Or: return b.binary(Op::Or, type, x, y);
    case Combine::Xor: return b.binary(Op::Xor, type, x, y);
    default: break;
  }
  invariant(!isFloat(type), "only integers count up and down");
  Value* zero = b.integerLike(x, 0);
  Value* one = b.integerLike(x, 1);
  if (combine == Combine::Increment) {
    Value* wraps = b.binary(Op::Le, type, y, x);
    return b.CreateSelect(wraps, zero, b.CreateAdd(x, one));
  }
  Value* above = b.binary(Op::Lt, type, y, x);
  Value* wraps = b.CreateOr(above, b.CreateIsNull(x));
  return b.CreateSelect(wraps, y, b.CreateSub(x, one));
}

/// What `update` makes of an element that holds `old`.
Value* updated(Builder& b, const AtomicUpdate& update, Value* old) {
  const Type type = update.place.type;
  Value* operand = update.operands[0];
  if (update.combine == Combine::Exchange) return operand;
  if (update.combine == Combine::CompareExchange) {
    Value* expected = b.toBits(operand, type);
    Value* matches = b.CreateICmpEQ(b.toBits(old, type), expected);
    return b.apply({Op::Select, type, Type::Bool}, {matches, update.operands[1], old});
  }
  if (isComplex(type)) return combineComplex(b, update.combine, type, old, operand);
  const Type wide = computeTypeOf(type);
  Value* x = emitConvert(b, old, type, wide);
  Value* y = emitConvert(b, operand, type, wide);
  return emitConvert(b, combineReal(b, update.combine, wide, x, y), wide, type);
}

/// Returns the struct of the old bits and whether they were replaced.
Value* compareExchange(Builder& b, Value* address, Value* expected, Value* desired) {
  const llvm::Align alignment(expected->getType()->getIntegerBitWidth() / 8);
  return b.CreateAtomicCmpXchg(address, expected, desired, alignment, kRelaxed, kRelaxed,
                               b.deviceScope());
}

Value* loadRelaxed(Builder& b, Value* address, Type type) {
  llvm::LoadInst* load =
      b.CreateAlignedLoad(b.bitsTypeOf(type), address, llvm::Align(sizeOf(type)));
  load->setAtomic(kRelaxed, b.deviceScope());
  return load;
}

void storeRelaxed(Builder& b, Value* address, Value* bits, llvm::SyncScope::ID scope) {
  const llvm::Align alignment(bits->getType()->getIntegerBitWidth() / 8);
  b.CreateAlignedStore(bits, address, alignment)->setAtomic(kRelaxed, scope);
}

/// Serves any update of up to 8 bytes. One that changes nothing, as most minima do, only reads.
Value* retryUntilExchanged(Builder& b, const AtomicUpdate& update) {
  const Place& place = update.place;
  Value* first = loadRelaxed(b, place.address, place.type);
  llvm::BasicBlock* before = b.GetInsertBlock();
  llvm::BasicBlock* retry = b.newBlock("retry");
  llvm::BasicBlock* exchange = b.newBlock("exchange");
  llvm::BasicBlock* done = b.newBlock("exchanged");

  b.continueIn(retry);
  llvm::PHINode* seen = b.CreatePHI(first->getType(), 2);
  Value* old = b.fromBits(seen, place.type);
  Value* desired = b.toBits(updated(b, update, old), place.type);
  b.CreateCondBr(b.CreateICmpEQ(desired, seen), done, exchange);

  b.SetInsertPoint(exchange);
  Value* outcome = compareExchange(b, place.address, seen, desired);
  seen->addIncoming(first, before);
  seen->addIncoming(b.CreateExtractValue(outcome, 0), exchange);
  b.CreateCondBr(b.CreateExtractValue(outcome, 1), done, retry);
  b.SetInsertPoint(done);
  return old;
}

/// Relies on each thread of a warp making progress by itself, as they do from sm_70 on.
Value* updateUnderLock(Builder& b, const AtomicUpdate& update) {
  invariant(update.latch != nullptr, "a complex128 atomic needs a latch");
  Value* lock = byteOffset(b, update.latch, offsetof(rt::Latch, lock));
  llvm::BasicBlock* wait = b.newBlock("wait");
  llvm::BasicBlock* locked = b.newBlock("locked");
  b.continueIn(wait);
  Value* outcome = compareExchange(b, lock, b.getInt32(0), b.getInt32(1));
  b.CreateCondBr(b.CreateExtractValue(outcome, 1), locked, wait);

  b.SetInsertPoint(locked);
  b.fence(false);
  const Place real = realPart(update.place);
  const Place imag = imagPart(b, update.place);
  Value* oldReal = b.fromBits(loadRelaxed(b, real.address, real.type), real.type);
  Value* old = b.complex(oldReal, b.fromBits(loadRelaxed(b, imag.address, imag.type), imag.type));
  Value* result = updated(b, update, old);
  storeRelaxed(b, real.address, b.toBits(b.real(result), real.type), b.deviceScope());
  storeRelaxed(b, imag.address, b.toBits(b.imag(result), imag.type), b.deviceScope());
  b.fence(false);
  storeRelaxed(b, lock, b.getInt32(0), b.deviceScope());
  return old;
}

/// An update that LLVM has an instruction for, and PTX's name for it.
struct Native {
  Rmw operation;
  const char* name;
};

std::optional<Native> nativeFormOf(const Builder& b, Combine combine, Type type) {
  if (combine == Combine::Exchange) return Native{Rmw::Xchg, nullptr};
  if (isFloat(type)) {
    const int architecture = b.processor().architecture;
    const bool adds = !isHalf(type) || architecture >= (type == Type::Float16 ? 70 : 90);
    if (combine == Combine::Add && adds) return Native{Rmw::FAdd, "add.f"};
  }
  if (!isInteger(type)) return std::nullopt;
  const bool sign = isSigned(type);
  if (type == Type::UInt32 && combine == Combine::Increment) return Native{Rmw::UIncWrap, "inc.u"};
  if (type == Type::UInt32 && combine == Combine::Decrement) return Native{Rmw::UDecWrap, "dec.u"};
  switch (combine) {
    case Combine::Add: return Native{Rmw::Add, "add.u"};
    case Combine::Min: return sign ? Native{Rmw::Min, "min.s"} : Native{Rmw::UMin, "min.u"};
    case Combine::Max: return sign ? Native{Rmw::Max, "max.s"} : Native{Rmw::UMax, "max.u"};
    case Combine::And: return Native{Rmw::And, "and.b"};
    case Combine::Or: return Native{Rmw::Or, "or.b"};
    case Combine::Xor: return Native{Rmw::Xor, "xor.b"};
    default: return std::nullopt;
  }
}

/// PTX's `red`, which does not wait for the old value. LLVM only ever writes `atom`.
void reduceOnGpu(Builder& b, const Place& place, const char* name, Value* operand) {
  const bool shared = place.address->getType()->getPointerAddressSpace() == kSharedSpace;
  const std::string text = std::string(shared ? "red.shared." : "red.global.") + name +
                           std::to_string(bitsOf(place.type)) + " [$0], $1;";
  Value* bits = b.toBits(operand, place.type);
  auto* signature =
      llvm::FunctionType::get(b.getVoidTy(), {place.address->getType(), bits->getType()}, false);
  auto* code = llvm::InlineAsm::get(
      signature, text, sizeOf(place.type) == 4 ? "l,r,~{memory}" : "l,l,~{memory}", true);
  llvm::CallInst* call = b.CreateCall(code, {place.address, bits});
  call->setOnlyAccessesArgMemory();
  call->setDoesNotThrow();
}

Value* updateNatively(Builder& b, const AtomicUpdate& update, const Native& native) {
  const Type type = update.place.type;
  Value* operand = update.operands[0];
  if (b.isGpu() && !update.needsOld && native.name && sizeOf(type) >= 4) {
    reduceOnGpu(b, update.place, native.name, operand);
    return nullptr;
  }
  if (native.operation != Rmw::FAdd) {
    operand = b.toBits(operand, type);
  } else if (isHalf(type)) {
    operand = b.CreateBitCast(operand, type == Type::Float16 ? b.getHalfTy() : b.getBFloatTy());
  }
  Value* old = b.CreateAtomicRMW(native.operation, update.place.address, operand,
                                 llvm::Align(sizeOf(type)), kRelaxed, b.deviceScope());
  return b.fromBits(b.CreateBitCast(old, b.bitsTypeOf(type)), type);
}

}  // namespace

std::vector<Value*> emitLoad(Builder& b, const Place& place, int count) {
  if (isComplex(place.type)) {
    std::vector<Value*> parts = emitLoad(b, realPart(place), count == 1 ? 1 : 2 * count);
    if (count == 1) parts.push_back(emitLoad(b, imagPart(b, place), 1)[0]);
    std::vector<Value*> values;
    for (std::size_t i = 0; i < parts.size(); i += 2)
      values.push_back(b.complex(parts[i], parts[i + 1]));
    return values;
  }
  const Packing packing(b, place.type, count);
  llvm::LoadInst* load = b.CreateAlignedLoad(packing.whole(), place.address, packing.alignment());
  if (place.readOnly && b.isGpu()) {
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b.getContext(), {}));
  }
  return packing.unpack(load);
}

void emitStore(Builder& b, const Place& place, Values values) {
  if (isComplex(place.type)) {
    llvm::SmallVector<Value*> parts;
    for (Value* value : values) parts.append({b.real(value), b.imag(value)});
    if (values.size() == 1) emitStore(b, imagPart(b, place), parts.pop_back_val());
    emitStore(b, realPart(place), parts);
    return;
  }
  const Packing packing(b, place.type, static_cast<int>(values.size()));
  b.CreateAlignedStore(packing.pack(values), place.address, packing.alignment());
}

Value* emitAtomic(Builder& b, const AtomicUpdate& update) {
  const Place& place = update.place;
  if (isComplex(place.type) && update.onlySummed) {
    Value* real = b.real(update.operands[0]);
    emitAtomic(b, {realPart(place), Combine::Add, real, false});
    Value* imag = b.imag(update.operands[0]);
    emitAtomic(b, {imagPart(b, place), Combine::Add, imag, false});
    return nullptr;
  }
  if (place.type == Type::Complex128) return updateUnderLock(b, update);
  if (update.combine == Combine::CompareExchange && place.type != Type::Bool) {
    Value* expected = b.toBits(update.operands[0], place.type);
    Value* outcome =
        compareExchange(b, place.address, expected, b.toBits(update.operands[1], place.type));
    return b.fromBits(b.CreateExtractValue(outcome, 0), place.type);
  }
  const std::optional<Native> native = nativeFormOf(b, update.combine, place.type);
  return native ? updateNatively(b, update, *native) : retryUntilExchanged(b, update);
}

void emitReport(Builder& b, Value* latch, Value* tag, Values values) {
  invariant(latch && tag, "a report needs a latch and a tag");
  invariant(values.size() <= 1 + 3 * kMaxRank, "a report has too many values");
  static_assert(offsetof(rt::Failure, values) == offsetof(rt::Failure, site) + 8);
  llvm::BasicBlock* write = b.newBlock("report");
  llvm::BasicBlock* done = b.newBlock("reported");
  Value* claimed = byteOffset(b, latch, offsetof(rt::Latch, claimed));
  Value* outcome = compareExchange(b, claimed, b.getInt32(0), b.getInt32(1));
  b.CreateCondBr(b.CreateExtractValue(outcome, 1), write, done);

  b.SetInsertPoint(write);
  Value* failure =
      b.CreateLoad(b.globalPointerType(), byteOffset(b, latch, offsetof(rt::Latch, failure)));
  for (std::size_t i = 0; i < values.size(); ++i) {
    b.CreateStore(values[i], byteOffset(b, failure, offsetof(rt::Failure, site) + 8 * i));
  }
  b.fence(true);
  storeRelaxed(b, byteOffset(b, failure, offsetof(rt::Failure, tag)), tag, llvm::SyncScope::System);
  b.continueIn(done);
}

}  // namespace ndk::codegen
