#include "compiler/codegen/x86/workarounds.h"

#include <llvm/Analysis/ValueTracking.h>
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

/// A product of unsigned halves, as random numbers have, is compiled rightly.
bool shiftsSignedProduct(llvm::Instruction& shift) {
  using namespace llvm::PatternMatch;
  llvm::Value *a = nullptr, *b = nullptr;
  if (!shift.getType()->isVectorTy() || !shift.getType()->isIntOrIntVectorTy(64) ||
      !match(&shift, m_Shr(m_Mul(m_Value(a), m_Value(b)), m_Constant())))
    return false;
  const llvm::SimplifyQuery query(shift.getDataLayout());
  return !llvm::isKnownNonNegative(a, query) || !llvm::isKnownNonNegative(b, query);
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
      if (shiftsSignedProduct(instruction)) fence(instruction.getOperandUse(0));
  }
}

}  // namespace ndk::codegen
