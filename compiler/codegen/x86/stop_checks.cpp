#include "compiler/codegen/x86/stop_checks.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

namespace ndk::codegen {
namespace {

/// An innermost loop of this many iterations ends within a fraction of a second.
constexpr unsigned kMostUncheckedTrips = 1 << 20;

/// Beside more instructions than this, or a call, a check costs nothing.
bool isLight(const llvm::Loop& loop) {
  constexpr std::size_t kMostInstructions = 128;
  const auto isCall = [](const llvm::Instruction& instruction) {
    return llvm::isa<llvm::CallInst>(instruction) && !llvm::isa<llvm::IntrinsicInst>(instruction);
  };
  std::size_t count = 0;
  return llvm::none_of(loop.blocks(), [&](const llvm::BasicBlock* block) {
    return (count += block->size()) > kMostInstructions || llvm::any_of(*block, isCall);
  });
}

/// True if each iteration touches a new element, so that the loop is no longer than an array is.
bool walksThroughMemory(const llvm::Loop& loop, llvm::ScalarEvolution& evolution,
                        const llvm::DominatorTree& dominators) {
  const auto advances = [&](const llvm::Use& operand) {
    if (!operand->getType()->isPointerTy()) return false;
    const auto* address = llvm::dyn_cast<llvm::SCEVAddRecExpr>(evolution.getSCEV(operand));
    return address != nullptr && address->getLoop() == &loop;
  };
  const auto walks = [&](const llvm::Instruction& instruction) {
    return instruction.mayReadOrWriteMemory() && llvm::any_of(instruction.operands(), advances);
  };
  const llvm::BasicBlock* latch = loop.getLoopLatch();
  return latch != nullptr && llvm::any_of(loop.blocks(), [&](const llvm::BasicBlock* block) {
           return dominators.dominates(block, latch) && llvm::any_of(*block, walks);
         });
}

llvm::SmallVector<llvm::BasicBlock*> latchesOfLongLoops(llvm::Function& function, Effort effort) {
  const llvm::TargetLibraryInfoImpl known(function.getParent()->getTargetTriple());
  llvm::TargetLibraryInfo library(known);
  llvm::AssumptionCache assumptions(function);
  llvm::DominatorTree dominators(function);
  llvm::LoopInfo loops(dominators);
  llvm::ScalarEvolution evolution(function, library, assumptions, dominators, loops);
  llvm::SmallVector<llvm::BasicBlock*> latches;
  for (const llvm::Loop* loop : loops.getLoopsInPreorder()) {
    if (loop->isInnermost() && effort != Effort::Least) {
      if (isLight(*loop) && walksThroughMemory(*loop, evolution, dominators)) continue;
      const unsigned trips = evolution.getSmallConstantMaxTripCount(loop);
      if (trips != 0 && trips <= kMostUncheckedTrips) continue;
    }
    loop->getLoopLatches(latches);
  }
  return latches;
}

/// The check goes first, so that the latch keeps its comparison beside its branch.
void checkOn(llvm::BasicBlock& latch, llvm::Value* flag, llvm::BasicBlock* stopped) {
  llvm::BasicBlock* rest = latch.splitBasicBlock(latch.getFirstNonPHIOrDbgOrAlloca());
  latch.getTerminator()->eraseFromParent();
  llvm::IRBuilder<> b(&latch);
  b.CreateCondBr(b.CreateIsNotNull(b.CreateLoad(b.getInt8Ty(), flag, true)), stopped, rest,
                 llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights());
}

}  // namespace

void markStopFlag(llvm::IRBuilderBase& builder, llvm::Value* address) {
  builder.CreateLoad(builder.getInt8Ty(), builder.CreateIntToPtr(address, builder.getPtrTy()),
                     true);
}

void addStopChecks(llvm::Module& module, Effort effort) {
  for (llvm::Function& function : module) {
    const auto instructions = llvm::instructions(function);
    const auto mark = llvm::find_if(instructions, std::mem_fn(&llvm::Instruction::isVolatile));
    if (mark == instructions.end()) continue;
    llvm::Value* flag = mark->getOperand(0);
    const auto latches = latchesOfLongLoops(function, effort);
    auto* stopped = llvm::BasicBlock::Create(module.getContext(), "stopped", &function);
    llvm::ReturnInst::Create(module.getContext(), stopped);
    for (llvm::BasicBlock* latch : latches) checkOn(*latch, flag, stopped);
  }
}

}  // namespace ndk::codegen
