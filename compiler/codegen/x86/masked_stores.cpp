#include "compiler/codegen/x86/masked_stores.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace ndk::codegen {
namespace {

/// Only floats can be fenced, so the value passes as a vector of those.
void fenceValueOf(llvm::CallInst& store) {
  llvm::Value* value = store.getArgOperand(0);
  llvm::Type* type = value->getType();
  const auto bits = static_cast<unsigned>(type->getPrimitiveSizeInBits());
  if (!type->isIntOrIntVectorTy() || type->getScalarSizeInBits() == 64 || bits % 16 != 0) return;
  llvm::IRBuilder<> b(&store);
  llvm::Type* floats = bits % 32 == 0 ? llvm::FixedVectorType::get(b.getFloatTy(), bits / 32)
                                      : llvm::FixedVectorType::get(b.getHalfTy(), bits / 16);
  llvm::Value* fenced = b.CreateArithmeticFence(b.CreateBitCast(value, floats), floats);
  store.setArgOperand(0, b.CreateBitCast(fenced, type));
}

}  // namespace

void fenceMaskedStores(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.getIntrinsicID() != llvm::Intrinsic::masked_store) continue;
    for (llvm::User* store : function.users()) fenceValueOf(*llvm::cast<llvm::CallInst>(store));
  }
}

}  // namespace ndk::codegen
