#pragma once

#include <llvm/ADT/DenseMap.h>

#include <set>
#include <span>

#include "compiler/codegen/common/builder.h"
#include "compiler/ir/stmt.h"

namespace ndk::codegen {

/// Translates expressions, each node once for as long as its value stays valid and in reach.
class Expressions {
 public:
  /// `threads` is the size of a GPU block.
  Expressions(Builder& b, int threads) : b_(b), threads_(threads) {}

  Value* operator()(ir::Expr root);
  llvm::SmallVector<Value*> operator()(std::span<const ir::Expr> exprs);
  /// The operand of a `Let` or `Assign`. A reordered value is not shared with exact uses.
  Value* assignedBy(const ir::Stmt& stmt);

  /// An integer as a value plus a constant, which is below 2^20 in magnitude.
  struct Offset {
    Value* variable = nullptr;
    std::int64_t constant = 0;
  };
  /// Takes constants out of sums and multiples, so that neighbouring accesses share one address
  /// register. LLVM cannot do this through the widening of an `int32` that may wrap.
  Offset split(ir::Expr offset, int depth = 4);

  /// From now on, scalars take the vector form of `function`, so that both get the same bits.
  void matchVectors(ir::MathFunction function) { matched_.insert(function); }

  void declare(ir::Expr variable, Value* value);
  void assign(ir::Expr variable, Value* value);
  /// Where a mutable variable is kept. Declaring it again gives it a new place, until `moveTo`.
  llvm::AllocaInst* slotOf(ir::Expr variable) const;
  void moveTo(ir::Expr variable, llvm::AllocaInst* slot) { slots_[variable.id()] = slot; }

  /// Values that are made between `enter` and `leave` are not used after them.
  std::size_t enter();
  void leave(std::size_t entered);
  /// Branches round the code of `emitBody`, whose values are not used after it.
  void when(Value* condition, llvm::function_ref<void()> emitBody, bool isRare = false);

 private:
  Value* known(ir::Expr expr) const;
  void remember(ir::Expr expr, Value* value);
  Value* indexRegister(llvm::Intrinsic::ID id, int count);
  /// The operands must be known.
  Value* translate(ir::Expr expr, bool reorder);
  /// Null unless `expr` adds or subtracts a float product.
  Value* fused(ir::Expr expr, bool reorder);
  /// Null unless `expr` is `0 <= i && i < n` on scalars, which one unsigned comparison decides.
  Value* rangeTest(ir::Expr expr);

  Builder& b_;
  int threads_;
  std::set<ir::MathFunction> matched_;
  llvm::DenseMap<std::uint32_t, Value*> fixed_;
  llvm::DenseMap<std::uint32_t, Value*> changing_;  ///< Nodes that read a mutable variable.
  llvm::DenseMap<std::uint32_t, llvm::AllocaInst*> slots_;
  llvm::SmallVector<std::uint32_t> made_;  ///< The keys of `fixed_`, oldest first.
};

}  // namespace ndk::codegen
