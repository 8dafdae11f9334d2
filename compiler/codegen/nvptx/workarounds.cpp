#include "compiler/codegen/nvptx/workarounds.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/codegen/common/builder.h"

namespace ndk::codegen {
namespace {

/// Works round a fault of LLVM 22. Its straight-line strength reduction derives the address at
/// `sext(a + b)` from that at `sext(a)` even if the sum wraps, as it may where `a` is out of range
/// and its access is skipped. Adding 0 hides the `sext` from it, and the next pass drops the 0.
void hideWidenedOffsets(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction);
      if (!address) continue;
      for (llvm::Use& offset : address->indices()) {
        if (!llvm::isa<llvm::SExtInst>(offset)) continue;
        Value* zero = Builder::integerLike(offset, 0);
        offset.set(llvm::BinaryOperator::CreateNSWAdd(offset, zero, "", address->getIterator()));
      }
    }
  }
}

/// Works round a fault of LLVM 22, whose back end turns `x < 0 ? x : 0` and its like into a minimum
/// or maximum, which gives the other zero for a zero of the other sign. It leaves integers alone.
void hideChoicesOfZero(llvm::Module& module) {
  using namespace llvm::PatternMatch;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& choice : llvm::make_early_inc_range(llvm::instructions(function))) {
      Value *a = nullptr, *b = nullptr;
      if (!llvm::isa<llvm::SelectInst>(choice) || !choice.getType()->isFloatingPointTy()) continue;
      const auto flavour = llvm::matchSelectPattern(&choice, a, b).Flavor;
      if (flavour != llvm::SPF_FMINNUM && flavour != llvm::SPF_FMAXNUM) continue;
      if (match(a, m_NonZeroFP()) || match(b, m_NonZeroFP())) continue;
      llvm::IRBuilder<> builder(&choice);
      llvm::Type* word = builder.getIntNTy(choice.getType()->getScalarSizeInBits());
      Value* bits = builder.CreateSelect(choice.getOperand(0),
                                         builder.CreateBitCast(choice.getOperand(1), word),
                                         builder.CreateBitCast(choice.getOperand(2), word));
      choice.replaceAllUsesWith(builder.CreateBitCast(bits, choice.getType()));
      choice.eraseFromParent();
    }
  }
}

/// Works round a fault of NVIDIA's assembler, which converts a float whose bits are a choice of 1
/// or 0 as if it were that integer. The choice is made after the conversion instead.
void convertChoicesOfBits(llvm::Module& module) {
  using namespace llvm::PatternMatch;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& user : llvm::make_early_inc_range(llvm::instructions(function))) {
      Value* condition = nullptr;
      const bool converts = user.isCast() || llvm::isa<llvm::IntrinsicInst>(user);
      if (!converts || user.getNumOperands() == 0 ||
          !user.getOperand(0)->getType()->isFloatingPointTy() ||
          !match(user.getOperand(0), m_BitCast(m_ZExt(m_Value(condition)))) ||
          !condition->getType()->isIntegerTy(1)) {
        continue;
      }
      llvm::IRBuilder<> b(&user);
      llvm::Type* real = user.getOperand(0)->getType();
      const auto convertedFrom = [&](int bits) {
        llvm::Instruction* copy = b.Insert(user.clone());
        copy->setOperand(0, b.CreateBitCast(b.getIntN(real->getScalarSizeInBits(), bits), real));
        return copy;
      };
      Value* one = convertedFrom(1);
      user.replaceAllUsesWith(b.CreateSelect(condition, one, convertedFrom(0)));
      user.eraseFromParent();
    }
  }
}

/// Works round a fault of LLVM 22, whose back end widens a shift into the sign bit as a product
/// with a negative constant, if the shift is known not to overflow.
void forgetThatShiftsToTheSignFit(llvm::Module& module) {
  using namespace llvm::PatternMatch;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& shift : llvm::instructions(function)) {
      if (shift.getOpcode() == llvm::Instruction::Shl &&
          match(shift.getOperand(1), m_SpecificInt(shift.getType()->getScalarSizeInBits() - 1)))
        shift.setHasNoSignedWrap(false);
    }
  }
}

}  // namespace

void avoidKnownFaults(llvm::Module& module) {
  hideWidenedOffsets(module);
  hideChoicesOfZero(module);
  convertChoicesOfBits(module);
  forgetThatShiftsToTheSignFit(module);
}

}  // namespace ndk::codegen
