#include "compiler/codegen/common/effort.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include <algorithm>

namespace ndk::codegen {
namespace {

// Sizes in LLVM's instructions, loops or blocks, beyond which a part of it takes too long.
constexpr unsigned kMostVectorised = 1'500;      ///< A loop, for the loop vectoriser.
constexpr unsigned kMostFullyOptimised = 8'000;  ///< A function, for the standard pipeline.
constexpr unsigned kMostOptimised = 20'000;      ///< A function, for the back end's optimisations.
constexpr std::size_t kMostLoops = 150;          ///< Likewise.
constexpr std::size_t kMostBlocks = 1500;        ///< Likewise.
constexpr std::size_t kLongBlock = 1'500;        ///< A block, for the back end's quadratic passes.
/// The levels of loops in a loop that is unrolled. Long sums take two for each that is written.
constexpr unsigned kDeepestUnrolled = 4;
/// A long block is split into pieces of this size, beside which a call costs little.
constexpr std::size_t kPiece = 500;

bool isLong(const llvm::BasicBlock& block) { return block.size() > kLongBlock; }

/// Splits each long block, but for its first and last instructions, and gives the pieces.
std::vector<llvm::BasicBlock*> splitLongBlocks(llvm::Function& function) {
  std::vector<llvm::BasicBlock*> pieces;
  for (llvm::BasicBlock& block : llvm::make_early_inc_range(function)) {
    if (!isLong(block)) continue;
    std::vector<llvm::Instruction*> starts;
    std::size_t count = 0;
    for (auto at = block.getFirstNonPHIOrDbgOrAlloca(); !at->isTerminator(); ++at) {
      if (count++ % kPiece == 0) starts.push_back(&*at);
    }
    // From the end, so that each instruction moves once.
    block.splitBasicBlock(block.getTerminator());
    for (llvm::Instruction* start : llvm::reverse(starts))
      pieces.push_back(block.splitBasicBlock(start));
  }
  return pieces;
}

void outlineLongBlocks(llvm::Function& function) {
  const std::vector<llvm::BasicBlock*> pieces = splitLongBlocks(function);
  if (pieces.empty()) return;
  const llvm::CodeExtractorAnalysisCache cache(function);
  for (llvm::BasicBlock* piece : pieces) {
    if (llvm::Function* outlined = llvm::CodeExtractor(piece).extractCodeRegion(cache))
      outlined->addFnAttr(llvm::Attribute::NoInline);
  }
}

Effort effortFor(const llvm::Function& function) {
  const unsigned size = function.getInstructionCount();
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> loops;
  llvm::FindFunctionBackedges(function, loops);
  if (size > kMostOptimised || loops.size() > kMostLoops || function.size() > kMostBlocks)
    return Effort::Least;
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

bool hasLongBlocks(const llvm::Module& module) {
  return std::ranges::any_of(
      module, [](const llvm::Function& function) { return std::ranges::any_of(function, isLong); });
}

void splitLongBlocks(llvm::Module& module) {
  for (llvm::Function& function : module) splitLongBlocks(function);
}

void outlineLongBlocks(llvm::Module& module) {
  for (llvm::Function* function : llvm::to_vector(llvm::make_pointer_range(module)))
    outlineLongBlocks(*function);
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

void spareDeepLoops(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    const llvm::LoopInfo loops{llvm::DominatorTree(function)};
    for (const llvm::Loop* inner : loops.getLoopsInPreorder()) {
      for (llvm::Loop* outer = inner->getParentLoop(); outer; outer = outer->getParentLoop()) {
        if (inner->getLoopDepth() - outer->getLoopDepth() > kDeepestUnrolled)
          outer->setLoopAlreadyUnrolled();
      }
    }
  }
}

}  // namespace ndk::codegen
