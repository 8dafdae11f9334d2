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
  unsigned vectorBits = 0;      ///< Of a CPU's registers.
  bool hasSleef = false;        ///< The code will be linked with SLEEF.
  bool heedsStop = false;       ///< Tasks end early once the `rt::StopFlag` is set.
  const char* name = nullptr;   ///< LLVM's, if it is not the processor of the whole module.

  bool isGpu() const { return architecture != 0; }
};

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

/// Builds the operations of `ir::Op` in LLVM. A `bool` is an `i1`, a half type is the `i16` of its
/// bits, and a complex number is a struct of its parts. A value may also be a vector of these, or a
/// struct of two vectors.
class Builder : public llvm::IRBuilder<> {
 public:
  Builder(llvm::Function& function, Processor processor, bool strict, bool fast);

  const Processor& processor() const { return processor_; }
  bool isGpu() const { return processor_.isGpu(); }
  bool isFast() const { return fast_; }
  llvm::Module& module() const { return *function_.getParent(); }
  llvm::Function& function() const { return function_; }

  /// While `apply` works on vectors, the types and constants that follow are vectors too.
  llvm::Type* widened(llvm::Type* scalar) const;
  llvm::Type* typeOf(Type type);
  /// The integer type that is as wide as an element in memory.
  llvm::Type* bitsTypeOf(Type type) { return widened(getIntNTy(bitsOf(type))); }
  /// Of pointers to the caller's memory.
  llvm::PointerType* globalPointerType() { return getPtrTy(isGpu() ? kGlobalSpace : 0); }

  Value* constant(Type type, Bits bits);
  Value* word(std::uint32_t value) { return constant(Type::UInt32, {value}); }
  /// `value`, wrapped to the integer type of `like`.
  static Value* integerLike(const Value* like, std::int64_t value);
  Value* complex(Value* real, Value* imag);
  Value* real(Value* z) { return CreateExtractValue(z, 0); }
  Value* imag(Value* z) { return CreateExtractValue(z, 1); }
  /// To and from the `bitsTypeOf` the type, as it lies in memory.
  Value* toBits(Value* value, Type type);
  Value* fromBits(Value* bits, Type type);

  /// Any operation from `Neg` on. With `reorder`, it may be reassociated. If any operand is a
  /// vector, so is the result.
  Value* apply(const ir::Operation& operation, Values operands, bool reorder = false);
  Value* binary(ir::Op op, Type type, Value* a, Value* b) {
    return apply({op, type, type}, {a, b});
  }

  /// `x * y + z`, which is fused if the processor can. On a CPU nothing else is, so that a value
  /// is rounded alike in every copy of its code.
  Value* multiplyAdd(Value* x, Value* y, Value* z, bool reorder);
  bool fusesByItself() const { return !isGpu() && !strict_; }

  /// 0 for a scalar.
  static unsigned lanesOf(const Value* value);
  /// A vector is returned as it is.
  Value* splat(Value* value, unsigned lanes);
  Value* slice(Value* vector, unsigned first, unsigned count);
  /// `mask` may be a scalar.
  Value* anyLane(Value* mask);

  using Emit = llvm::function_ref<Value*()>;
  /// Branches on `likely`, and gives the value of the side that was taken.
  Value* choose(Value* likely, Emit then, Emit otherwise);
  /// Calls a function that has the type of its first operand, and no effects, so that equal calls
  /// merge and leave loops.
  Value* callPure(const std::string& name, Values operands);
  /// Likewise, for long code on vectors: `define` builds it once for each `name` and width.
  Value* callOutlined(const std::string& name, Values operands,
                      llvm::function_ref<Value*(Builder&, Values)> define);
  /// `factor` is as `ir::Stmt::unroll`.
  void setUnrolling(llvm::Instruction* backEdge, int factor);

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
  Value* dispatch(const ir::Operation& operation, Values operands, bool reorder);
  Value* floatOperation(ir::Op op, Values operands, bool reorder);
  Value* integerOperation(ir::Op op, Type type, Values operands);
  Value* divideNarrowly(ir::Op op, Type type, Value* a, Value* b);
  Value* divide(ir::Op op, Type type, Value* a, Value* b);
  Value* shift(ir::Op op, Type type, Value* a, Value* count);
  Value* shiftInPtx(ir::Op op, Value* a, Value* count);
  Value* remap(ir::Boundary mode, Value* index, Value* extent);
  Value* remapOutside(ir::Boundary mode, Value* index, Value* extent);

  llvm::Function& function_;
  Processor processor_;
  bool strict_;
  bool fast_;
  unsigned lanes_ = 0;  ///< Of the operation that is being built.
};

/// Lets `function` use all the instructions of `processor`.
void setProcessor(llvm::Function& function, const Processor& processor);

/// `ir::Op::Convert`, between types that are not complex.
Value* emitConvert(Builder& b, Value* value, Type from, Type to);

/// `ir::Op::Math`. On a GPU it may declare functions of libdevice, whose names start with `__nv_`.
Value* emitMath(Builder& b, ir::MathFunction function, Type type, Values operands);

}  // namespace ndk::codegen
