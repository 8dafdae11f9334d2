#include "compiler/codegen/common/workarounds.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SmallSet.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace ndk::codegen {
namespace {

/// Works round a fault of LLVM 22. If a conditional division has the same operands in every lane,
/// its loop vectoriser makes it for the first lane alone, or not at all if that lane is idle, and
/// gives the result to all the others. No processor divides vectors of integers anyway.
struct SpareDividingLoops : llvm::PassInfoMixin<SpareDividingLoops> {
  static llvm::PreservedAnalyses run(llvm::Function& function,
                                     llvm::FunctionAnalysisManager& analyses) {
    const llvm::LoopInfo& loops = analyses.getResult<llvm::LoopAnalysis>(function);
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      llvm::Loop* loop = loops.getLoopFor(instruction.getParent());
      if (loop && instruction.isIntDivRem() && !llvm::isSafeToSpeculativelyExecute(&instruction))
        llvm::addStringMetadataToLoop(loop, "llvm.loop.isvectorized", 1);
    }
    return llvm::PreservedAnalyses::all();
  }
};

/// The widths of the counters of `loop` that LLVM might assume not to wrap, under a check of its
/// own. To LLVM, an index such as `i & 3` is a counter of two bits.
llvm::SmallSet<std::uint64_t, 4> widthsOfCounters(const llvm::Loop& loop,
                                                  llvm::ScalarEvolution& evolution) {
  llvm::SmallSet<std::uint64_t, 4> widths;
  const auto noteExtension = [&](const llvm::SCEV* node) {
    if (llvm::isa<llvm::SCEVZeroExtendExpr, llvm::SCEVSignExtendExpr>(node) &&
        !evolution.isLoopInvariant(node, &loop) &&
        llvm::isa<llvm::SCEVAddRecExpr>(node->operands()[0]))
      widths.insert(evolution.getTypeSizeInBits(node->operands()[0]->getType()));
    return false;
  };
  for (llvm::BasicBlock* block : loop.blocks()) {
    for (llvm::Instruction& instruction : *block) {
      if (llvm::Value* address = llvm::getLoadStorePointerOperand(&instruction))
        llvm::SCEVExprContains(evolution.getSCEV(address), noteExtension);
    }
  }
  llvm::SmallVector<const llvm::SCEVPredicate*> assumed;
  evolution.getPredicatedSymbolicMaxBackedgeTakenCount(&loop, assumed);
  for (llvm::PHINode& phi : loop.getHeader()->phis()) {
    if (phi.getType()->isIntegerTy())
      evolution.convertSCEVToAddRecWithPredicates(evolution.getSCEV(&phi), &loop, assumed);
  }
  for (const llvm::SCEVPredicate* predicate : assumed) {
    if (const auto* wrap = llvm::dyn_cast<llvm::SCEVWrapPredicate>(predicate))
      widths.insert(evolution.getTypeSizeInBits(wrap->getExpr()->getType()));
  }
  return widths;
}

/// Marks a function with a loop that `SpareWrappingLoops` has spared.
constexpr const char* kHasWrappingLoop = "ndk-has-wrapping-loop";

/// Works round a fault of LLVM 22. It takes its check that a counter does not wrap to cover
/// narrower counters too, and then reads `w(i & 3)` as `w(i)`, past the end of `w`.
struct SpareWrappingLoops : llvm::PassInfoMixin<SpareWrappingLoops> {
  static llvm::PreservedAnalyses run(llvm::Function& function,
                                     llvm::FunctionAnalysisManager& analyses) {
    auto& evolution = analyses.getResult<llvm::ScalarEvolutionAnalysis>(function);
    for (llvm::Loop* loop : analyses.getResult<llvm::LoopAnalysis>(function).getLoopsInPreorder()) {
      if (!loop->isInnermost()) continue;
      const auto widths = widthsOfCounters(*loop, evolution);
      if (widths.empty() || (widths.size() == 1 && *widths.begin() >= 32)) continue;
      llvm::addStringMetadataToLoop(loop, "llvm.loop.isvectorized", 1);
      function.addFnAttr(kHasWrappingLoop);
    }
    return llvm::PreservedAnalyses::all();
  }
};

void freezeUses(llvm::Value& value, llvm::Instruction& before) {
  llvm::Value* frozen = llvm::IRBuilder<>(&before).CreateFreeze(&value);
  value.replaceUsesWithIf(frozen, [&](const llvm::Use& use) { return use.getUser() != frozen; });
}

/// Works round a fault of LLVM 22, which merges a masked load with a later select on its mask, even
/// across a store to the same memory. A freeze hides the pair.
void freezeMaskedLoads(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* load = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (!load || load->getIntrinsicID() != llvm::Intrinsic::masked_load ||
        llvm::all_of(load->users(), llvm::IsaPred<llvm::FreezeInst>))
      continue;
    freezeUses(*load, *load->getNextNode());
  }
}

/// Works round a fault of LLVM 22, which takes `x < 0 ? 0.0 : double(x)` for a maximum, and changes
/// its comparison. That loses the sign of a zero. A fence hides the conversion.
void fenceChosenConversions(llvm::Function& function) {
  using namespace llvm::PatternMatch;
  for (llvm::Instruction& choice : llvm::instructions(function)) {
    if (!llvm::isa<llvm::SelectInst>(choice)) continue;
    for (const unsigned arm : {1, 2}) {
      llvm::Value* value = choice.getOperand(arm);
      if (llvm::isa<llvm::FPExtInst, llvm::FPTruncInst>(value) &&
          !match(choice.getOperand(3 - arm), m_NonZeroFP()))
        choice.setOperand(
            arm, llvm::IRBuilder<>(&choice).CreateArithmeticFence(value, value->getType()));
    }
  }
}

void removeFences(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (!call || call->getIntrinsicID() != llvm::Intrinsic::arithmetic_fence) continue;
    instruction.replaceAllUsesWith(call->getArgOperand(0));
    instruction.eraseFromParent();
  }
}

/// Some of LLVM's searches remember nothing, so their time grows with the paths between values.
constexpr int kMostPaths = 100'000;

/// LLVM's search for a CRC walks every path through the operands of a choice in a loop of one
/// block. A chain such as `v = x >= v ? x : v` doubles the paths at each link.
bool hasTooManyPaths(const llvm::Loop& loop) {
  if (loop.getNumBlocks() != 1) return false;
  llvm::DenseMap<const llvm::Value*, int> pathsFrom;
  for (const llvm::Instruction& instruction : *loop.getHeader()) {
    if (llvm::isa<llvm::PHINode>(instruction)) continue;
    int paths = 1;
    for (const llvm::Value* operand : instruction.operands())
      paths = std::min(kMostPaths, paths + pathsFrom.lookup(operand));
    if (paths == kMostPaths && llvm::isa<llvm::SelectInst>(instruction)) return true;
    pathsFrom[&instruction] = paths;
  }
  return false;
}

/// LLVM's loop vectoriser walks every path from a phi through later ones. A chain such as
/// `if (a) { if (b) v = x; }` doubles the paths at each link. A freeze ends the walk.
struct CutChainsOfPhis : llvm::PassInfoMixin<CutChainsOfPhis> {
  static llvm::PreservedAnalyses run(llvm::Function& function,
                                     llvm::FunctionAnalysisManager& analyses) {
    const llvm::LoopInfo& loops = analyses.getResult<llvm::LoopAnalysis>(function);
    llvm::DenseMap<const llvm::Value*, std::int64_t> pathsTo;
    bool hasCut = false;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function)) {
      const llvm::Loop* loop = loops.getLoopFor(block);
      if (!loop || !loop->isInnermost() || loop->getHeader() == block) continue;
      for (llvm::PHINode& phi : block->phis()) {
        std::int64_t paths = 1;
        for (const llvm::Value* value : phi.incoming_values()) paths += pathsTo.lookup(value);
        pathsTo[&phi] = paths;
        if (paths < kMostPaths) continue;
        freezeUses(phi, *block->getFirstInsertionPt());
        hasCut = true;
      }
    }
    return hasCut ? llvm::PreservedAnalyses::none() : llvm::PreservedAnalyses::all();
  }
};

llvm::Function& functionOf(const llvm::Any& unit) {
  return const_cast<llvm::Function&>(*llvm::any_cast<const llvm::Function*>(unit));
}

}  // namespace

void guardPasses(llvm::PassBuilder& builder, llvm::PassInstrumentationCallbacks& callbacks) {
  builder.registerVectorizerStartEPCallback(
      [](llvm::FunctionPassManager& passes, llvm::OptimizationLevel) {
        passes.addPass(SpareDividingLoops());
        passes.addPass(llvm::LoopSimplifyPass());
        passes.addPass(SpareWrappingLoops());
        passes.addPass(CutChainsOfPhis());
      });
  // This pass makes the same checks as the vectoriser, and heeds no mark on a loop.
  callbacks.registerShouldRunOptionalPassCallback([](llvm::StringRef pass, const llvm::Any& unit) {
    return pass != "LoopLoadEliminationPass" || !functionOf(unit).hasFnAttribute(kHasWrappingLoop);
  });
  callbacks.registerShouldRunOptionalPassCallback([](llvm::StringRef pass, const llvm::Any& unit) {
    return pass != "LoopIdiomRecognizePass" ||
           !hasTooManyPaths(*llvm::any_cast<const llvm::Loop*>(unit));
  });
  // A standard pipeline has no place for passes of ours at these points. The fences last for one
  // pass only, since they would stop the vectorisers.
  callbacks.registerBeforeNonSkippedPassCallback([](llvm::StringRef pass, const llvm::Any& unit) {
    if (pass != "InstCombinePass") return;
    freezeMaskedLoads(functionOf(unit));
    fenceChosenConversions(functionOf(unit));
  });
  callbacks.registerAfterPassCallback(
      [](llvm::StringRef pass, const llvm::Any& unit, const llvm::PreservedAnalyses&) {
        if (pass == "InstCombinePass") removeFences(functionOf(unit));
      });
}

}  // namespace ndk::codegen
