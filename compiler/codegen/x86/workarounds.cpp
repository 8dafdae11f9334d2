#include "compiler/codegen/x86/workarounds.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

namespace ndk::codegen {
namespace {

/// Hides from the back end how a vector of integers was made. Only floats can be fenced, so it
/// passes as a vector of those.
void fence(llvm::Use& operand) {
  llvm::Type* type = operand->getType();
  const auto bits = static_cast<unsigned>(type->getPrimitiveSizeInBits());
  if (bits % 16 != 0) return;
  llvm::IRBuilder<> b(llvm::cast<llvm::Instruction>(operand.getUser()));
  llvm::Type* floats = bits % 32 == 0 ? llvm::FixedVectorType::get(b.getFloatTy(), bits / 32)
                                      : llvm::FixedVectorType::get(b.getHalfTy(), bits / 16);
  llvm::Value* fenced = b.CreateArithmeticFence(b.CreateBitCast(operand, floats), floats);
  operand.set(b.CreateBitCast(fenced, type));
}

/// The back end may know that a factor is short where the optimiser does not. So only a product
/// with a large constant, as in a hash, is spared the cost of a fence.
bool mayShiftProductOfShorts(llvm::Instruction& shift) {
  using namespace llvm::PatternMatch;
  llvm::Value* factor = nullptr;
  const llvm::APInt* constant = nullptr;
  return shift.getType()->isVectorTy() && shift.getType()->isIntOrIntVectorTy(64) &&
         match(&shift, m_Shr(m_Mul(m_Value(), m_Value(factor)), m_Constant())) &&
         (!match(factor, m_APInt(constant)) || constant->isSignedIntN(17));
}

}  // namespace

void fenceMaskedStores(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.getIntrinsicID() != llvm::Intrinsic::masked_store) continue;
    for (llvm::User* store : function.users()) {
      llvm::Use& value = store->getOperandUse(0);
      const llvm::Type* type = value->getType();
      if (type->isIntOrIntVectorTy() && type->getScalarSizeInBits() < 64) fence(value);
    }
  }
}

void fenceShiftedProducts(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function))
      if (mayShiftProductOfShorts(instruction)) fence(instruction.getOperandUse(0));
  }
}

}  // namespace ndk::codegen
