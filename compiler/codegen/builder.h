#pragma once

#include <llvm/IR/IRBuilder.h>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/expr.h"

namespace ndk::codegen {

using ir::Type;
using llvm::Value;
using Values = llvm::ArrayRef<Value*>;

/// What the choice of instructions depends on.
struct Processor {
  int architecture = 0;         ///< As in sm_90; 0 for a CPU.
  bool convertsFloat16 = true;  ///< In hardware.

  bool isGpu() const { return architecture != 0; }
};

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

/// Builds the operations of `ir::Op` in LLVM. A `bool` is an `i1`, a half type is the `i16` of its
/// bits, and a complex number is a struct of its parts.
class Builder : public llvm::IRBuilder<> {
 public:
  Builder(llvm::Function& function, Processor processor, bool strict, bool fast);

  const Processor& processor() const { return processor_; }
  bool isGpu() const { return processor_.isGpu(); }
  bool isFast() const { return fast_; }
  llvm::Module& module() const { return *function_.getParent(); }
  llvm::Function& function() const { return function_; }

  llvm::Type* typeOf(Type type);
  /// The integer type that is as wide as an element in memory.
  llvm::IntegerType* bitsTypeOf(Type type) { return getIntNTy(bitsOf(type)); }
  /// Of pointers to the caller's memory.
  llvm::PointerType* globalPointerType() { return getPtrTy(isGpu() ? kGlobalSpace : 0); }

  Value* constant(Type type, Bits bits);
  /// `value`, wrapped to the integer type of `like`.
  static Value* integerLike(const Value* like, std::int64_t value);
  Value* complex(Value* real, Value* imag);
  Value* real(Value* z) { return CreateExtractValue(z, 0); }
  Value* imag(Value* z) { return CreateExtractValue(z, 1); }
  /// To and from the `bitsTypeOf` the type, as it lies in memory.
  Value* toBits(Value* value, Type type);
  Value* fromBits(Value* bits, Type type);

  /// Any operation from `Neg` on. With `reorder`, it may be reassociated.
  Value* apply(const ir::Operation& operation, Values operands, bool reorder = false);
  Value* binary(ir::Op op, Type type, Value* a, Value* b) {
    return apply({op, type, type}, {a, b});
  }

  llvm::BasicBlock* newBlock(const char* name);
  /// Ends the current block by going to `block`, and carries on there.
  void continueIn(llvm::BasicBlock* block);
  /// Stack memory, allocated once for the function.
  llvm::AllocaInst* allocate(llvm::Type* type, const llvm::Twine& name = "");
  /// A 16-byte aligned constant of the module, in the caller's kind of memory.
  llvm::GlobalVariable* constantData(llvm::StringRef bytes);
  /// Orders this thread's accesses as the whole device, or also the host, sees them.
  void fence(bool withHost);
  llvm::SyncScope::ID deviceScope();

 private:
  Value* floatOperation(ir::Op op, Values operands, bool reorder);
  Value* integerOperation(ir::Op op, Type type, Values operands);
  Value* divide(ir::Op op, Type type, Value* a, Value* b);
  Value* shift(ir::Op op, Type type, Value* a, Value* count);
  Value* shiftInPtx(ir::Op op, Value* a, Value* count);
  Value* remap(ir::Boundary mode, Value* index, Value* extent);
  Value* remapOutside(ir::Boundary mode, Value* index, Value* extent);

  llvm::Function& function_;
  Processor processor_;
  bool strict_;
  bool fast_;
};

/// `ir::Op::Convert`, between types that are not complex.
Value* emitConvert(Builder& b, Value* value, Type from, Type to);

/// `ir::Op::Math`. On a GPU it may declare functions of libdevice, whose names start with `__nv_`.
Value* emitMath(Builder& b, ir::MathFunction function, Type type, Values operands);

}  // namespace ndk::codegen
