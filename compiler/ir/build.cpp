#include <algorithm>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/expr.h"
#include "compiler/support/invariant.h"

namespace ndk::ir {
namespace {

bool isConstant(Expr expr) { return expr.op() == Op::Constant; }
bool isComparison(Op op) { return op >= Op::Eq && op <= Op::Le; }
bool isAllOnes(Expr a) { return isConstant(a) && a == a.context().integer(-1, a.type()); }

bool commutes(Op op) {
  return op == Op::Add || op == Op::Mul || op == Op::And || op == Op::Or || op == Op::Xor ||
         op == Op::Min || op == Op::Max || op == Op::Eq || op == Op::Ne;
}

/// Interns the operation, or its value if every operand is a constant.
Expr make(Op op, Type type, std::span<const Expr> operands, int tag = 0) {
  Context& context = operands[0].context();
  if (!std::all_of(operands.begin(), operands.end(), isConstant)) {
    return context.intern(op, type, operands, tag);
  }
  std::array<Bits, 3> values;
  for (std::size_t i = 0; i < operands.size(); ++i) values.at(i) = operands[i].bits();
  const Operation operation{op, type, operands[0].type(), tag};
  return context.constant(type, evaluate(operation, {values.data(), operands.size()}));
}

Expr realOf(Expr z) { return unary(Op::Real, z); }
Expr imagOf(Expr z) { return unary(Op::Imag, z); }
Expr complexOf(Expr real, Expr imag) { return binary(Op::Complex, real, imag); }

Expr complexBinary(Op op, Expr a, Expr b) {
  const Expr ar = realOf(a), ai = imagOf(a), br = realOf(b), bi = imagOf(b);
  switch (op) {
    case Op::Add: return complexOf(ar + br, ai + bi);
    case Op::Sub: return complexOf(ar - br, ai - bi);
    case Op::Mul: return complexOf(ar * br - ai * bi, ar * bi + ai * br);
    case Op::Eq: return eq(ar, br) & eq(ai, bi);
    case Op::Ne: return ne(ar, br) | ne(ai, bi);
    default: throw InternalError("this operation takes no complex operands");
  }
}

/// The result of an integer or `bool` operation on two equal operands, if that is simpler.
Expr foldEqualOperands(Op op, Expr a) {
  switch (op) {
    case Op::Sub:
    case Op::Xor: return a.context().integer(0, a.type());
    case Op::Min:
    case Op::Max:
    case Op::And:
    case Op::Or: return a;
    case Op::Eq:
    case Op::Le: return a.context().boolean(true);
    case Op::Ne:
    case Op::Lt: return a.context().boolean(false);
    default: return {};
  }
}

/// Likewise where `b` is a constant.
Expr foldConstantOperand(Op op, Expr a, Expr b) {
  const auto zero = [&] { return a.context().integer(0, a.type()); };
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Shl:
    case Op::Shr:
    case Op::Xor: return b.is(0) ? a : Expr();
    case Op::Mul:
    case Op::Div:
    case Op::FloorDiv: return b.is(1) ? a : b.is(0) ? b : Expr();
    case Op::Rem:
    case Op::Mod: return b.is(1) || b.is(0) ? zero() : Expr();
    case Op::And: return b.is(0) ? b : isAllOnes(b) ? a : Expr();
    case Op::Or: return b.is(0) ? a : isAllOnes(b) ? b : Expr();
    case Op::Ne: return b.is(0) ? convert(a, Type::Bool) : Expr();
    default: return {};
  }
}

Expr negatedComparison(Expr a) {
  if (!isComparison(a.op())) return {};
  if (a.op() == Op::Eq || a.op() == Op::Ne) {
    return binary(a.op() == Op::Eq ? Op::Ne : Op::Eq, a[0], a[1]);
  }
  if (!isIntegral(a[0].type())) return {};  // NaN fails both ways.
  return binary(a.op() == Op::Lt ? Op::Le : Op::Lt, a[1], a[0]);
}

/// True if converting `from` to `to` by way of `via` is the same as converting it directly.
bool isNeedlessStop(Type from, Type via, Type to) {
  if (isFloat(from)) return isFloat(via) && sizeOf(via) > sizeOf(from);
  if (!isInteger(via)) return false;
  const bool holdsAll = minOf(via) <= minOf(from) && maxOf(from) <= maxOf(via);
  return holdsAll || (isInteger(to) && sizeOf(to) <= sizeOf(via));
}

Expr convertComplex(Expr a, Type type) {
  const Type part = partOf(type);
  if (!isComplex(a.type())) return complexOf(convert(a, part), a.context().real(0, part));
  if (type == Type::Bool) return convert(realOf(a), type) | convert(imagOf(a), type);
  if (!isComplex(type)) return convert(realOf(a), type);
  return complexOf(convert(realOf(a), part), convert(imagOf(a), part));
}

}  // namespace

Expr unary(Op op, Expr a) {
  if (op == Op::Real || op == Op::Imag) {
    invariant(isComplex(a.type()), "only a complex value has parts");
    if (a.op() == Op::Complex) return a[op == Op::Real ? 0 : 1];
    return make(op, partOf(a.type()), std::array{a});
  }
  invariant(op == Op::Neg || op == Op::Not, "not a unary operation");
  invariant(op == Op::Neg ? !isHalf(a.type()) : isIntegral(a.type()), "bad unary operand type");
  if (isComplex(a.type())) return complexOf(-realOf(a), -imagOf(a));
  if (a.op() == op) return a[0];
  if (op == Op::Not) {
    if (const Expr negated = negatedComparison(a)) return negated;
  }
  return make(op, a.type(), std::array{a});
}

Expr binary(Op op, Expr a, Expr b) {
  const Type type = a.type();
  invariant(type == b.type(), "the operands of a binary operation differ in type");
  invariant(!isHalf(type), "half types do not compute");
  if (isComplex(type)) return complexBinary(op, a, b);
  if (op == Op::Complex) {
    if (a.op() == Op::Real && b.op() == Op::Imag && a[0] == b[0]) return a[0];
    return make(op, type == Type::Float32 ? Type::Complex64 : Type::Complex128, std::array{a, b});
  }
  if (isIntegral(type)) {
    if (commutes(op) && isConstant(a)) std::swap(a, b);
    Expr folded = a == b ? foldEqualOperands(op, a) : Expr();
    // A comparison with zero stays one, so that analyses meet a single spelling of it.
    const bool staysComparison =
        op == Op::Ne && type != Type::Bool && !(a.op() == Op::Convert && a[0].type() == Type::Bool);
    if (!folded && isConstant(b) && !staysComparison) folded = foldConstantOperand(op, a, b);
    if (folded) return folded;
  }
  return make(op, isComparison(op) ? Type::Bool : type, std::array{a, b});
}

Expr select(Expr condition, Expr then, Expr otherwise) {
  invariant(condition.type() == Type::Bool && then.type() == otherwise.type(), "bad select types");
  if (isConstant(condition)) return condition.is(0) ? otherwise : then;
  if (then == otherwise) return then;
  if (then.type() == Type::Bool) {
    if (isConstant(then)) return then.is(0) ? ~condition & otherwise : condition | otherwise;
    if (isConstant(otherwise)) return otherwise.is(0) ? condition & then : ~condition | then;
  }
  return make(Op::Select, then.type(), std::array{condition, then, otherwise});
}

Expr convert(Expr a, Type type) {
  if (a.type() == type) return a;
  if (isComplex(a.type()) || isComplex(type)) return convertComplex(a, type);
  if (a.op() == Op::Convert && isNeedlessStop(a[0].type(), a.type(), type)) {
    return convert(a[0], type);
  }
  if (type == Type::Bool && isInteger(a.type()) && !isConstant(a)) return ne(a, 0);
  return make(Op::Convert, type, std::array{a});
}

Expr bitcast(Expr a, Type type) {
  invariant(sizeOf(a.type()) == sizeOf(type), "a bitcast keeps the size");
  if (a.type() == type) return a;
  if (isInteger(a.type()) && isInteger(type)) return convert(a, type);
  return make(Op::Bitcast, type, std::array{a});
}

Expr math(MathFunction function, std::span<const Expr> operands) {
  const Type type = function == MathFunction::FrexpExponent ? Type::Int32 : operands[0].type();
  return make(Op::Math, type, operands, static_cast<int>(function));
}

Expr remap(Boundary mode, Expr index, Expr extent) {
  invariant(index.type() == extent.type(), "a remapped index and its extent differ in type");
  if (extent.is(1)) return index.context().integer(0, index.type());
  return make(Op::Remap, index.type(), std::array{index, extent}, static_cast<int>(mode));
}

Expr rebuild(Expr original, std::span<const Expr> operands) {
  if (std::ranges::equal(operands, original.operands())) return original;
  switch (original.op()) {
    case Op::Select: return select(operands[0], operands[1], operands[2]);
    case Op::Convert: return convert(operands[0], original.type());
    case Op::Bitcast: return bitcast(operands[0], original.type());
    case Op::Math: return math(original.function(), operands);
    case Op::Remap: return remap(original.boundary(), operands[0], operands[1]);
    default:
      return operands.size() == 1 ? unary(original.op(), operands[0])
                                  : binary(original.op(), operands[0], operands[1]);
  }
}

}  // namespace ndk::ir
