#include "compiler/codegen/nvptx/barriers.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

namespace ndk::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;

/// A block that has failed adds this to the counter, which ends every wait. There is room below it
/// for months of barriers, and above it for every block.
constexpr std::uint64_t kFailure = std::uint64_t{1} << 50;

/// The release and the acquire, between the block's own barriers, order all its threads' accesses.
constexpr const char* kArriveAndWait = R"({
.reg .pred early;
red.release.gpu.global.add.u64 [$1], $2;
again:
ld.acquire.gpu.global.u64 $0, [$1];
setp.lt.u64 early, $0, $3;
@early bra again;
})";

}  // namespace

void emitBarrier(Builder& b, Values group) {
  if (group.empty()) {
    b.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_all, {b.getInt32(0)});
    return;
  }
  b.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_aligned_count,
                    {b.CreateAdd(group[0], b.getInt32(1)), group[1]});
}

Value* emitShuffle(Builder& b, Value* value, Type type, Value* lane) {
  if (isComplex(type)) {
    Value* real = emitShuffle(b, b.real(value), partOf(type), lane);
    return b.complex(real, emitShuffle(b, b.imag(value), partOf(type), lane));
  }
  const auto move = [&](Value* bits) {
    Value* word = b.CreateZExtOrTrunc(bits, b.getInt32Ty());
    Value* moved = b.CreateIntrinsic(intrinsic::nvvm_shfl_sync_idx_i32,
                                     {b.getInt32(~0U), word, lane, b.getInt32(31)});
    return b.CreateZExtOrTrunc(moved, bits->getType());
  };
  Value* bits = b.toBits(value, type);
  Value* result = move(bits);
  if (sizeOf(type) == 8) result = b.CreateOr(result, b.CreateShl(move(b.CreateLShr(bits, 32)), 32));
  return b.fromBits(result, type);
}

GridBarriers::GridBarriers(Builder& b) : b_(b), arrivals_(b.allocate(b.getInt64Ty())) {
  b.CreateStore(b.getInt64(0), arrivals_);
}

Value* GridBarriers::waitForBlock(Value* flag) {
  if (flag != nullptr)
    return b_.CreateIntrinsic(intrinsic::nvvm_barrier_cta_red_or_aligned_all,
                              {b_.getInt32(0), flag});
  emitBarrier(b_, {});
  return nullptr;
}

Value* GridBarriers::arriveAndWait(Value* counter, Value* blocks, Value* failed) {
  llvm::Type* word = b_.getInt64Ty();
  Value* all = b_.CreateAdd(b_.CreateLoad(word, arrivals_), b_.CreateZExt(blocks, word));
  b_.CreateStore(all, arrivals_);
  Value* arrival = b_.getInt64(1);
  if (failed != nullptr) arrival = b_.CreateSelect(failed, b_.getInt64(kFailure), arrival);
  auto* signature = llvm::FunctionType::get(word, {counter->getType(), word, word}, false);
  auto* code = llvm::InlineAsm::get(signature, kArriveAndWait, "=&l,l,l,l,~{memory}", true);
  return b_.CreateICmpUGE(b_.CreateCall(code, {counter, arrival, all}), b_.getInt64(kFailure));
}

Value* GridBarriers::emit(Value* counter, Value* failed) {
  Value* inBlock = waitForBlock(failed);
  Value* blocks = b_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_nctaid_x, {});
  Value* thread = b_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_tid_x, {});
  llvm::BasicBlock* alone = b_.GetInsertBlock();
  llvm::BasicBlock* several = b_.newBlock("several");
  llvm::BasicBlock* first = b_.newBlock("arrive");
  llvm::BasicBlock* all = b_.newBlock("arrived");
  llvm::BasicBlock* done = b_.newBlock("released");
  b_.CreateCondBr(b_.CreateICmpEQ(blocks, b_.getInt32(1)), done, several);
  b_.SetInsertPoint(several);
  b_.CreateCondBr(b_.CreateIsNull(thread), first, all);
  b_.SetInsertPoint(first);
  Value* seenByFirst = arriveAndWait(counter, blocks, inBlock);
  b_.continueIn(all);
  llvm::PHINode* seen = b_.CreatePHI(b_.getInt1Ty(), 2);
  seen->addIncoming(seenByFirst, first);
  seen->addIncoming(b_.getFalse(), several);
  Value* inGrid = waitForBlock(failed != nullptr ? seen : nullptr);
  b_.continueIn(done);
  if (failed == nullptr) return nullptr;
  llvm::PHINode* any = b_.CreatePHI(b_.getInt1Ty(), 2);
  any->addIncoming(inBlock, alone);
  any->addIncoming(inGrid, all);
  return any;
}

}  // namespace ndk::codegen
