#include "compiler/codegen/common/expressions.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/MDBuilder.h>

#include <limits>

#include "compiler/support/invariant.h"

namespace ndk::codegen {

using ir::Expr;
using ir::Op;
namespace intrinsic = llvm::Intrinsic;

Value* Expressions::operator()(Expr root) {
  // Expressions can be far deeper than the stack.
  llvm::SmallVector<Expr> pending{root};
  while (!pending.empty()) {
    const Expr expr = pending.back();
    const std::size_t before = pending.size();
    if (!known(expr)) {
      for (Expr operand : llvm::reverse(expr.operands())) {
        if (!known(operand)) pending.push_back(operand);
      }
      if (pending.size() > before) continue;
      remember(expr, translate(expr, false));
    }
    pending.pop_back();
  }
  return known(root);
}

llvm::SmallVector<Value*> Expressions::operator()(std::span<const Expr> exprs) {
  llvm::SmallVector<Value*> values;
  for (Expr expr : exprs) values.push_back((*this)(expr));
  return values;
}

Value* Expressions::assignedBy(const ir::Stmt& stmt) {
  const Expr expr = stmt.operands[0];
  if (!stmt.reorder || expr.operands().empty()) return (*this)(expr);
  (*this)(expr.operands());
  return translate(expr, true);
}

Expressions::Offset Expressions::split(Expr offset, int depth) {
  const auto small = [](Wide value) { return -(1 << 20) < value && value < 1 << 20; };
  if (const auto constant = offset.integer(); constant && small(*constant))
    return {b_.constant(offset.type(), {}), *constant};
  if (depth == 0) return {(*this)(offset), 0};
  const Op op = offset.op();
  if (op == Op::Add || op == Op::Sub || (op == Op::Mul && offset[1].integer())) {
    const Offset x = split(offset[0], depth - 1);
    const Offset y = op == Op::Mul ? Offset{(*this)(offset[1])} : split(offset[1], depth - 1);
    const Wide constant = op == Op::Mul   ? Wide{x.constant} * *offset[1].integer()
                          : op == Op::Add ? x.constant + y.constant
                                          : x.constant - y.constant;
    if ((x.constant != 0 || y.constant != 0) && small(constant)) {
      return {b_.binary(op, offset.type(), x.variable, y.variable),
              static_cast<std::int64_t>(constant)};
    }
  }
  return {(*this)(offset), 0};
}

void Expressions::declare(Expr variable, Value* value) {
  if (!variable.isMutable()) {
    if (llvm::isa<llvm::Instruction>(value) && !value->hasName()) value->setName(variable.name());
    remember(variable, value);
    return;
  }
  slots_[variable.id()] = b_.allocate(value->getType(), variable.name());
  assign(variable, value);
}

void Expressions::assign(Expr variable, Value* value) {
  b_.CreateStore(value, slotOf(variable));
  changing_.clear();
}

std::size_t Expressions::enter() {
  changing_.clear();
  return made_.size();
}

void Expressions::leave(std::size_t entered) {
  changing_.clear();
  while (made_.size() > entered) fixed_.erase(made_.pop_back_val());
}

void Expressions::when(Value* condition, llvm::function_ref<void()> emitBody, bool isRare) {
  llvm::BasicBlock* then = b_.newBlock("then");
  llvm::BasicBlock* done = b_.newBlock("endif");
  b_.CreateCondBr(
      condition, then, done,
      isRare ? llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights() : nullptr);
  b_.SetInsertPoint(then);
  const std::size_t scope = enter();
  emitBody();
  leave(scope);
  b_.continueIn(done);
}

Value* Expressions::known(Expr expr) const {
  return (expr.isMutable() ? changing_ : fixed_).lookup(expr.id());
}

void Expressions::remember(Expr expr, Value* value) {
  (expr.isMutable() ? changing_ : fixed_)[expr.id()] = value;
  if (!expr.isMutable()) made_.push_back(expr.id());
}

llvm::AllocaInst* Expressions::slotOf(Expr variable) const {
  llvm::AllocaInst* slot = slots_.lookup(variable.id());
  if (!slot) throw InternalError("the variable " + variable.name() + " is not in scope");
  return slot;
}

Value* Expressions::indexRegister(intrinsic::ID id, int count) {
  invariant(b_.isGpu(), "a CPU function reads a GPU's index");
  llvm::CallInst* call = b_.CreateIntrinsic(id, {});
  call->addRangeRetAttr(llvm::ConstantRange(llvm::APInt(32, 0), llvm::APInt(32, count)));
  return call;
}

Value* Expressions::fused(Expr expr, bool reorder) {
  if ((expr.op() != Op::Add && expr.op() != Op::Sub) || !isFloat(expr.type())) return nullptr;
  const int side = expr[1].op() == Op::Mul ? 1 : 0;
  if (expr[side].op() != Op::Mul) return nullptr;
  Value* factor = known(expr[side][0]);
  Value* addend = known(expr[1 - side]);
  if (expr.op() == Op::Sub) {
    Value*& subtracted = side == 1 ? factor : addend;
    subtracted = b_.CreateFNeg(subtracted);
  }
  return b_.multiplyAdd(factor, known(expr[side][1]), addend, reorder);
}

Value* Expressions::rangeTest(Expr expr) {
  if (expr.op() != Op::And || expr[0].op() != Op::Le || expr[1].op() != Op::Lt) return nullptr;
  const Expr index = expr[1][0], extent = expr[1][1];
  if (!expr[0][0].is(0) || expr[0][1] != index || index.type() != Type::Int64 ||
      Builder::lanesOf(known(expr[1])) != 0)
    return nullptr;
  return b_.CreateICmpULT(known(index),
                          b_.binary(Op::Max, Type::Int64, known(extent), b_.getInt64(0)));
}

Value* Expressions::translate(Expr expr, bool reorder) {
  static constexpr intrinsic::ID kBlockIndex[] = {intrinsic::nvvm_read_ptx_sreg_ctaid_x,
                                                  intrinsic::nvvm_read_ptx_sreg_ctaid_y,
                                                  intrinsic::nvvm_read_ptx_sreg_ctaid_z};
  switch (expr.op()) {
    case Op::Constant: return b_.constant(expr.type(), expr.bits());
    case Op::Variable: return b_.CreateLoad(slotOf(expr)->getAllocatedType(), slotOf(expr));
    case Op::ThreadIndex: return indexRegister(intrinsic::nvvm_read_ptx_sreg_tid_x, threads_);
    case Op::BlockIndex:
      return indexRegister(kBlockIndex[expr.tag()], std::numeric_limits<int>::max());
    case Op::Size:
    case Op::Scalar: throw InternalError("a size or a scalar was not made an argument");
    default: break;
  }
  if (Value* sum = b_.fusesByItself() ? fused(expr, reorder) : nullptr) return sum;
  if (Value* test = b_.isGpu() ? nullptr : rangeTest(expr)) return test;
  llvm::SmallVector<Value*, 3> operands;
  for (Expr operand : expr.operands()) operands.push_back(known(operand));
  const ir::Operation operation{expr.op(), expr.type(), expr[0].type(), expr.tag()};
  const auto isVector = [](const Value* operand) { return Builder::lanesOf(operand) != 0; };
  if (expr.op() != Op::Math || !matched_.contains(expr.function()) ||
      llvm::any_of(operands, isVector)) {
    return b_.apply(operation, operands, reorder);
  }
  operands[0] = b_.splat(operands[0], b_.processor().vectorBits / bitsOf(expr.type()));
  return b_.CreateExtractElement(b_.apply(operation, operands), std::uint64_t{0});
}

}  // namespace ndk::codegen
