#include "compiler/codegen/nvptx/sincos.h"

#include <llvm/IR/IRBuilder.h>

#include <string>

namespace ndk::codegen {
namespace {

/// Another call of `function` in the block of `call`, with the same argument; or null.
llvm::CallInst* partnerOf(llvm::CallInst& call, const llvm::Function& function) {
  llvm::Value* angle = call.getArgOperand(0);
  if (llvm::isa<llvm::Constant>(angle)) return nullptr;
  for (llvm::User* user : angle->users()) {
    auto* other = llvm::dyn_cast<llvm::CallInst>(user);
    if (other && other->getCalledFunction() == &function && other->getParent() == call.getParent())
      return other;
  }
  return nullptr;
}

void pair(llvm::CallInst& sine, llvm::CallInst& cosine, const std::string& name) {
  llvm::BasicBlock& entry = sine.getFunction()->getEntryBlock();
  llvm::IRBuilder<> b(&entry, entry.begin());
  llvm::Type* type = sine.getType();
  llvm::Value* sineSlot = b.CreateAlloca(type);
  llvm::Value* cosineSlot = b.CreateAlloca(type);
  const llvm::FunctionCallee both =
      sine.getModule()->getOrInsertFunction(name, b.getVoidTy(), type, b.getPtrTy(), b.getPtrTy());
  b.SetInsertPoint(sine.comesBefore(&cosine) ? &sine : &cosine);
  b.CreateCall(both, {sine.getArgOperand(0), sineSlot, cosineSlot});
  sine.replaceAllUsesWith(b.CreateLoad(type, sineSlot));
  cosine.replaceAllUsesWith(b.CreateLoad(type, cosineSlot));
  sine.eraseFromParent();
  cosine.eraseFromParent();
}

}  // namespace

void pairSinesWithCosines(llvm::Module& module) {
  for (const std::string suffix : {"f", ""}) {
    llvm::Function* sin = module.getFunction("__nv_sin" + suffix);
    const llvm::Function* cos = module.getFunction("__nv_cos" + suffix);
    if (!sin || !cos) continue;
    for (llvm::User* user : llvm::make_early_inc_range(sin->users())) {
      auto& sine = *llvm::cast<llvm::CallInst>(user);
      if (llvm::CallInst* cosine = partnerOf(sine, *cos))
        pair(sine, *cosine, "__nv_sincos" + suffix);
    }
  }
}

}  // namespace ndk::codegen
