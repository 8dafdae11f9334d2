#include "compiler/codegen/x86/simd_loop.h"

#include <algorithm>

#include "compiler/codegen/x86/simd_memory.h"

namespace ndk::codegen {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;

/// The operation that merges the lanes' values, or each part of complex ones.
ir::Operation operationOf(const middle::Reducer& sum) {
  const Type part = partOf(sum.variable.type());
  const Op op = ir::operationOf(sum.combine, part);
  return {op, part, part, op == Op::Math ? static_cast<int>(functionOf(sum.combine)) : 0};
}

/// What the other lanes of a reduction start from, when the first has `start`.
Value* neutralFor(Op op, Value* start) {
  llvm::Type* type = start->getType();
  if (op != Op::Add && op != Op::Xor && op != Op::Mul) return start;
  if (type->isIntegerTy()) return llvm::ConstantInt::get(type, op == Op::Mul ? 1 : 0);
  return llvm::ConstantFP::get(type, op == Op::Mul ? 1.0 : -0.0);
}

/// Deals the iterations of a loop into vectors, and keeps the lanes' parts of its reductions.
class LoopEmitter {
 public:
  LoopEmitter(Builder& b, Expressions& values, const ir::Function& function,
              const middle::SimdLoop& simd, const SimdHost& host)
      : b_(b), values_(values), function_(function), simd_(simd), host_(host) {}

  void emitLoop(const Stmt& loop) {
    Value* begin = values_(loop.operands[0]);
    Value* end = values_(loop.operands[1]);
    values_.when(b_.CreateICmpSLT(begin, end), [&] {
      Value* count = b_.CreateSub(end, begin);
      openPartials();
      if (simd_.masksAll) {
        emitIterations(loop, begin, count, true);
        return closePartials();
      }
      const bool overlaps = simd_.overlaps, masks = simd_.masksRemainder;
      const Iterations whole =
          overlaps ? Iterations{begin, b_.CreateSelect(fillsAVector(count), count,
                                                       Builder::integerLike(count, 0))}
                   : wholeIterations(loop, begin, count);
      values_.when(b_.CreateIsNotNull(whole.count), [&] {
        if (overlaps) return emitOverlappingIterations(loop, whole);
        emitIterations(loop, whole.begin, whole.count, false);
      });

      if (!masks) closePartials();
      forEachRest({begin, count}, whole, [&](Iterations rest) {
        if (!masks) return host_.emitScalar(rest.begin, b_.CreateAdd(rest.begin, rest.count));
        if (simd_.nonTemporal.empty())
          return emitIteration(loop, rest.begin, firstLanes(rest.count));
        emitIterations(loop, rest.begin, rest.count, true);
      });
      if (masks) closePartials();
    });
  }

 private:
  struct Iterations {
    Value* begin = nullptr;
    Value* count = nullptr;
  };

  Value* fillsAVector(Value* count, unsigned times = 1) {
    return b_.CreateICmpUGE(count, Builder::integerLike(count, std::int64_t{simd_.lanes} * times));
  }

  /// How many elements lie between the last multiple of `bytes` and the one that `store` writes in
  /// the iteration `first`.
  Value* misalignment(const Stmt& loop, Value* first, const Stmt& store, unsigned bytes) {
    const std::size_t scope = values_.enter();
    values_.declare(loop.results[0], first);
    const unsigned size = sizeOf(function_[store.array].type);
    Value* address = b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), size),
                                  host_.baseOf(store.array), values_(store.indices[0]));
    values_.leave(scope);
    Value* excess = b_.CreateAnd(b_.CreatePtrToInt(address, first->getType()), bytes - 1);
    return b_.CreateUDiv(excess, Builder::integerLike(excess, size));
  }

  /// Runs iterations that fill a vector at least, with no mask: the last vector is moved back to
  /// end with them. If they are many, all between the first and the last are aligned.
  void emitOverlappingIterations(const Stmt& loop, Iterations all) {
    Value* zero = Builder::integerLike(all.count, 0);
    Value* lanes = Builder::integerLike(all.count, simd_.lanes);
    Value* shift = zero;
    if (!simd_.plainStores.empty()) {
      shift = misalignment(loop, all.begin, *simd_.plainStores[0], b_.processor().vectorBits / 8);
      shift = b_.CreateSelect(fillsAVector(all.count, middle::kFewestAlignedVectors),
                              b_.CreateAnd(shift, simd_.lanes - 1), zero);
    }
    Value* last = b_.CreateSub(all.count, lanes);
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* top = b_.newBlock("simd");
    Value* second = b_.CreateSub(lanes, shift);
    b_.continueIn(top);
    llvm::PHINode* done = b_.CreatePHI(zero->getType(), 2);
    llvm::PHINode* next = b_.CreatePHI(zero->getType(), 2);
    emitIteration(loop, b_.CreateAdd(all.begin, done), nullptr);
    done->addIncoming(zero, before);
    done->addIncoming(b_.binary(Op::Min, Type::UInt64, next, last), b_.GetInsertBlock());
    next->addIncoming(second, before);
    next->addIncoming(b_.CreateAdd(next, lanes), b_.GetInsertBlock());
    llvm::BasicBlock* after = b_.newBlock("endsimd");
    b_.setUnrolling(b_.CreateCondBr(b_.CreateICmpNE(done, last), top, after), 1);
    b_.SetInsertPoint(after);
  }

  /// Those that fill vectors. A cache line that gets both non-temporal and plain stores is very
  /// slow to write, so unless all the iterations can be non-temporal, these also fill the lines of
  /// the first such store.
  Iterations wholeIterations(const Stmt& loop, Value* begin, Value* count) {
    Value* filled = b_.CreateAnd(count, ~std::uint64_t{simd_.lanes - 1});
    if (simd_.nonTemporal.empty()) return {begin, filled};
    const Stmt& store = *simd_.nonTemporal[0];
    const unsigned perLine = kCacheLine / sizeOf(function_[store.array].type);
    Value* excess = misalignment(loop, begin, store, kCacheLine);
    Value* isTidy = b_.CreateAnd(
        b_.CreateICmpEQ(filled, count),
        b_.CreateIsNull(b_.CreateAnd(excess, perLine * kNonTemporalPiece / kCacheLine - 1)));
    Value* skipped =
        b_.binary(Op::Min, Type::UInt64, count, b_.CreateAnd(b_.CreateNeg(excess), perLine - 1));
    Value* lines = b_.CreateAnd(b_.CreateSub(count, skipped),
                                ~std::uint64_t{std::max(simd_.lanes, perLine) - 1});
    return {b_.CreateSelect(isTidy, begin, b_.CreateAdd(begin, skipped)),
            b_.CreateSelect(isTidy, count, lines)};
  }

  /// Emits one copy of the code for what is left of `all` after `whole`, and before it.
  void forEachRest(Iterations all, Iterations whole,
                   llvm::function_ref<void(Iterations)> emitRest) {
    const auto emitUnlessEmpty = [&](Value* begin, Value* end) {
      values_.when(b_.CreateICmpNE(begin, end),
                   [&] { emitRest({begin, b_.CreateSub(end, begin)}); });
    };
    Value* after = b_.CreateAdd(whole.begin, whole.count);
    Value* end = b_.CreateAdd(all.begin, all.count);
    if (whole.begin == all.begin) return emitUnlessEmpty(after, end);
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* top = b_.newBlock("rest");
    b_.continueIn(top);
    llvm::PHINode* isHead = b_.CreatePHI(b_.getInt1Ty(), 2);
    Value* from = b_.CreateSelect(isHead, all.begin, after);
    emitUnlessEmpty(from, b_.CreateSelect(isHead, whole.begin, end));
    isHead->addIncoming(b_.getTrue(), before);
    isHead->addIncoming(b_.getFalse(), b_.GetInsertBlock());
    llvm::BasicBlock* done = b_.newBlock("endrest");
    b_.setUnrolling(b_.CreateCondBr(isHead, top, done), 1);
    b_.SetInsertPoint(done);
  }

  Value* splat(Value* value) { return b_.splat(value, simd_.lanes); }

  Value* laneNumbers(llvm::Type* type) {
    return b_.CreateStepVector(llvm::FixedVectorType::get(type, simd_.lanes));
  }

  /// `count` is at most the number of lanes.
  Value* firstLanes(Value* count) {
    count = b_.CreateZExtOrTrunc(count, b_.getInt32Ty());
    return b_.CreateICmpSLT(laneNumbers(count->getType()), splat(count));
  }

  /// Runs `count` iterations, which is not 0, and unless `masked` is a multiple of the lanes.
  void emitIterations(const Stmt& loop, Value* begin, Value* count, bool masked) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* top = b_.newBlock("simd");
    b_.continueIn(top);
    llvm::PHINode* done = b_.CreatePHI(begin->getType(), 2);
    Value* lanes = Builder::integerLike(begin, simd_.lanes);
    Value* left = b_.CreateSub(count, done);
    emitIteration(loop, b_.CreateAdd(begin, done),
                  masked ? firstLanes(b_.binary(Op::Min, Type::UInt64, left, lanes)) : nullptr);
    Value* next = b_.CreateAdd(done, lanes);
    done->addIncoming(Builder::integerLike(begin, 0), before);
    done->addIncoming(next, b_.GetInsertBlock());
    llvm::BasicBlock* after = b_.newBlock("endsimd");
    Value* more = masked ? b_.CreateICmpUGT(left, lanes) : b_.CreateICmpNE(next, count);
    b_.setUnrolling(b_.CreateCondBr(more, top, after), 1);
    b_.SetInsertPoint(after);
  }

  void emitIteration(const Stmt& loop, Value* first, Value* mask) {
    emitSimdIteration(b_, values_, function_, loop, simd_, host_.baseOf, first, mask);
  }

  /// Gives each lane its own copy of the outer variables that the loop sets.
  void openPartials() {
    const auto open = [&](Expr variable, Value* start) {
      outerSlots_[variable] = values_.slotOf(variable);
      values_.declare(variable, start);
    };
    for (const Expr cell : simd_.record) open(cell, splat(values_(cell)));
    for (const middle::Reducer& sum : simd_.reducers) {
      open(sum.variable, byParts(values_(sum.variable), [&](Value* start) {
             return b_.CreateInsertElement(splat(neutralFor(operationOf(sum).op, start)), start,
                                           std::uint64_t{0});
           }));
    }
  }

  void closePartials() {
    const auto close = [&](Expr variable, Value* value) {
      values_.moveTo(variable, outerSlots_[variable]);
      values_.assign(variable, value);
    };
    if (!simd_.record.empty()) {
      Value* failed = b_.CreateIsNotNeg(values_(simd_.record[0]));
      Value* numbers = laneNumbers(b_.getInt32Ty());
      Value* lane = b_.CreateIntMaxReduce(b_.CreateSelect(failed, numbers, splat(b_.getInt32(0))));
      for (const Expr cell : simd_.record)
        close(cell, b_.CreateExtractElement(values_(cell), lane));
    }
    for (const middle::Reducer& sum : simd_.reducers) {
      close(sum.variable, byParts(values_(sum.variable), [&](Value* partials) {
              for (unsigned half = simd_.lanes / 2; half != 0; half /= 2) {
                Value* low = b_.slice(partials, 0, half);
                partials = b_.apply(operationOf(sum), {low, b_.slice(partials, half, half)});
              }
              return b_.CreateExtractElement(partials, std::uint64_t{0});
            }));
    }
  }

  /// Maps a real value, or each part of a complex one.
  Value* byParts(Value* value, llvm::function_ref<Value*(Value*)> map) {
    if (!value->getType()->isStructTy()) return map(value);
    Value* real = map(b_.real(value));
    return b_.complex(real, map(b_.imag(value)));
  }

  Builder& b_;
  Expressions& values_;
  const ir::Function& function_;
  const middle::SimdLoop& simd_;
  const SimdHost& host_;
  std::unordered_map<Expr, llvm::AllocaInst*> outerSlots_;
};

}  // namespace

void emitSimdLoop(Builder& b, Expressions& values, const ir::Function& function, const Stmt& loop,
                  const middle::SimdLoop& simd, const SimdHost& host) {
  LoopEmitter(b, values, function, simd, host).emitLoop(loop);
}

}  // namespace ndk::codegen
