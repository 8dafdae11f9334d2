#include "compiler/codegen/effort.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include <algorithm>

namespace ndk::codegen {
namespace {

constexpr unsigned kMostVectorised = 1'500;
constexpr unsigned kMostFullyOptimised = 8'000;
constexpr unsigned kMostOptimised = 20'000;
constexpr std::size_t kMostLoops = 150;

Effort effortFor(const llvm::Function& function) {
  const unsigned size = function.getInstructionCount();
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> loops;
  llvm::FindFunctionBackedges(function, loops);
  if (size > kMostOptimised || loops.size() > kMostLoops) return Effort::Least;
  return size > kMostFullyOptimised ? Effort::BackEndOnly : Effort::Full;
}

}  // namespace

Effort effortFor(const llvm::Module& module) {
  Effort effort = Effort::Full;
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration()) effort = std::max(effort, effortFor(function));
  }
  return effort;
}

void spareLongLoops(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.getInstructionCount() <= kMostVectorised) continue;
    const llvm::LoopInfo loops{llvm::DominatorTree(function)};
    for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
      std::size_t size = 0;
      for (const llvm::BasicBlock* block : loop->blocks()) size += block->size();
      if (size > kMostVectorised) llvm::addStringMetadataToLoop(loop, "llvm.loop.isvectorized", 1);
    }
  }
}

}  // namespace ndk::codegen
