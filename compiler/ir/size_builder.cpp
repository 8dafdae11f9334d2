#include "compiler/ir/size_builder.h"

#include <algorithm>

#include "compiler/ir/traverse.h"
#include "compiler/support/invariant.h"

namespace ndk::ir {
namespace {

using rt::SizeOp;

SizeOp sizeOpOf(Op op) {
  switch (op) {
    case Op::Add: return SizeOp::Add;
    case Op::Sub: return SizeOp::Sub;
    case Op::Mul: return SizeOp::Mul;
    case Op::Div: return SizeOp::Div;
    case Op::Rem: return SizeOp::Rem;
    case Op::FloorDiv: return SizeOp::FloorDiv;
    case Op::Mod: return SizeOp::Mod;
    case Op::Min: return SizeOp::Min;
    case Op::Max: return SizeOp::Max;
    case Op::And: return SizeOp::And;
    case Op::Or: return SizeOp::Or;
    case Op::Xor: return SizeOp::Xor;
    case Op::Shl: return SizeOp::Shl;
    case Op::Shr: return SizeOp::Shr;
    case Op::Eq: return SizeOp::Eq;
    case Op::Ne: return SizeOp::Ne;
    case Op::Lt: return SizeOp::Lt;
    case Op::Le: return SizeOp::Le;
    default: throw InternalError("the host cannot evaluate this operation");
  }
}

bool hasIntegralType(Expr expr) { return isInteger(expr.type()) || expr.type() == Type::Bool; }

/// True if the host's exact value of `operation` has the low bits of a kernel's.
bool wrapsOnHost(Expr operation) {
  return operation.type() == Type::Int64 && operation.op() != Op::Shl && operation.op() != Op::Shr;
}

/// True if the exact result of `expr` can leave its type, which is not `int64`, or if it converts
/// to a type that cannot hold its operand.
bool needsWrap(Expr expr) {
  const Type type = expr.type();
  switch (expr.op()) {
    case Op::Convert:
      return minOf(expr[0].type()) < minOf(type) || maxOf(type) < maxOf(expr[0].type());
    case Op::Constant: return type == Type::UInt64;
    case Op::Neg:
    case Op::Not:
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div:
    case Op::FloorDiv:
    case Op::Shl: return isInteger(type) && type != Type::Int64;
    default: return false;
  }
}

}  // namespace

Expr opaque(Expr value) { return bitcast(bitcast(value, Type::Float64), value.type()); }

bool isOpaque(Expr expr) {
  return expr.op() == Op::Bitcast && expr[0].op() == Op::Bitcast &&
         expr[0][0].type() == expr.type();
}

bool isSizeExpr(Expr expr) {
  const auto isBeyondHost = [](Expr node) {
    if (isOpaque(node)) return !wrapsOnHost(node[0][0]);
    // A float passes here, and fails where it is used.
    return node.op() == Op::Math || node.op() == Op::Remap ||
           !std::ranges::all_of(node.operands(), hasIntegralType);
  };
  return expr.isLaunchInvariant() && hasIntegralType(expr) && !anyNode(expr, isBeyondHost);
}

rt::SizeId SizeBuilder::add(Expr expr) {
  if (const auto found = ids_.find(expr); found != ids_.end()) return found->second;
  rt::SizeId id = translate(expr);
  if (needsWrap(expr)) id = push({SizeOp::Wrap, id, static_cast<int>(expr.type())});
  return ids_[expr] = id;
}

rt::SizeId SizeBuilder::translate(Expr expr) {
  invariant(hasIntegralType(expr), "a size must be an integer");
  Context& context = expr.context();
  switch (expr.op()) {
    case Op::Constant: return push({SizeOp::Constant, *expr.integer()});
    case Op::Size: return push(expr.sizeLeaf());
    case Op::Scalar: return push({SizeOp::Scalar, expr.tag()});
    case Op::Convert: return add(expr[0]);
    case Op::Bitcast: return push({SizeOp::Wrap, add(expr[0][0]), static_cast<int>(Type::Int64)});
    case Op::Neg: return push({SizeOp::Sub, add(context.integer(0)), add(expr[0])});
    case Op::Not:
      return push(
          {SizeOp::Xor, add(expr[0]), add(context.integer(expr.type() == Type::Bool ? 1 : -1))});
    case Op::Select: return push({SizeOp::Select, add(expr[0]), add(expr[1]), add(expr[2])});
    default: return push({sizeOpOf(expr.op()), add(expr[0]), add(expr[1])});
  }
}

rt::SizeId SizeBuilder::push(rt::SizeNode node) {
  sizes_.push_back(node);
  return static_cast<rt::SizeId>(sizes_.size() - 1);
}

}  // namespace ndk::ir
