#include "compiler/sema/arithmetic.h"

#include <algorithm>

#include "compiler/ir/floats.h"
#include "compiler/sema/complex_math.h"
#include "compiler/sema/integer_powers.h"
#include "compiler/sema/literal_traps.h"

namespace ndk::sema {
namespace {

using ir::MathFunction;
using ir::Op;
using syntax::Operator;

bool isConstant(Expr expr) { return expr.op() == Op::Constant; }

bool mayBeNegative(Value value) {
  return isSigned(value.type()) && value.expr.integer().value_or(-1) < 0;
}

Expr isNegative(Value value) {
  return isSigned(value.type()) ? lt(value.expr, 0) : value.expr.context().boolean(false);
}

Op operationOf(Operator op) {
  switch (op) {
    case Operator::Or: return Op::Or;
    case Operator::Xor: return Op::Xor;
    case Operator::And: return Op::And;
    case Operator::Equal: return Op::Eq;
    case Operator::NotEqual: return Op::Ne;
    case Operator::Less:
    case Operator::Greater: return Op::Lt;
    case Operator::LessEqual:
    case Operator::GreaterEqual: return Op::Le;
    case Operator::ShiftLeft: return Op::Shl;
    case Operator::ShiftRight: return Op::Shr;
    case Operator::Add: return Op::Add;
    case Operator::Subtract: return Op::Sub;
    case Operator::Multiply: return Op::Mul;
    case Operator::Divide: return Op::Div;
    default: return Op::Rem;
  }
}

Expr compare(Op op, Value a, Value b) {
  if (const auto kind = comparableKind(a, b)) {
    return ir::binary(op, as(a, kind->type), as(b, kind->type));
  }
  const bool firstIsSigned = isSigned(a.type());
  const bool whenNegative = op == Op::Ne || (op != Op::Eq && firstIsSigned);
  return select(isNegative(firstIsSigned ? a : b), a.expr.context().boolean(whenNegative),
                ir::binary(op, as(a, Type::UInt64), as(b, Type::UInt64)));
}

Expr shift(Op op, Value a, Value b) {
  const Type type = promoted(a.type());
  Expr count = as(b, type);
  if (sizeOf(b.type()) > sizeOf(type)) {
    // Narrowing the count must not bring it back into range.
    const Expr width = count.context().integer(bitsOf(type), type);
    count = select(lt(as(b, Type::UInt64), bitsOf(type)), count, width);
  }
  return ir::binary(op, as(a, type), count);
}

/// A real operand acts on the parts directly: that is cheaper, and 0 * inf makes no NaN.
Expr complexArithmetic(Op op, Value a, Value b, Type type) {
  const Expr x = as(a, isComplex(a.type()) ? type : partOf(type));
  const Expr y = as(b, isComplex(b.type()) ? type : partOf(type));
  const bool scales = op == Op::Mul || op == Op::Div;
  if (!isComplex(y.type())) {
    return complexOf(ir::binary(op, realOf(x), y),
                     scales ? ir::binary(op, imagOf(x), y) : imagOf(x));
  }
  if (op == Op::Div) return complexDivide(ir::convert(x, type), y);
  if (isComplex(x.type()) || op == Op::Sub) return ir::binary(op, ir::convert(x, type), y);
  return complexOf(ir::binary(op, x, realOf(y)), scales ? x * imagOf(y) : imagOf(y));
}

Value realArithmetic(Op op, Value a, Value b, Kind kind) {
  Value result{ir::binary(op, as(a, kind.type), as(b, kind.type)), kind.isWeak};
  if (const auto exact = op == Op::Div ? std::nullopt : exactPair(a, b)) {
    result.exact = ir::binary(op, exact->first.exact, exact->second.exact);
    result.isWhole = exact->first.isWhole & exact->second.isWhole;
  }
  return result;
}

Value integerOperation(Op op, Value a, Value b, const Operation& at) {
  for (const Value operand : {a, b}) {
    if (isIntegral(operand.type())) continue;
    Diagnostic& error = refuseType(at, "integers", operand.type());
    if (op == Op::Rem) error.hint("write `fmod(a, b)`, or `mod(a, b)` for the sign of `b`");
    if (op == Op::Xor) error.hint("write `pow(a, b)` for a power");
    return {};
  }
  if (op == Op::Shl || op == Op::Shr) return {shift(op, a, b)};
  const bool isLogical = op != Op::Rem && a.type() == Type::Bool && b.type() == Type::Bool;
  const Type type = isLogical ? Type::Bool : commonKind(kindOf(a), kindOf(b)).type;
  return {ir::binary(op, as(a, type), as(b, type))};
}

/// Works on magnitudes, since no type holds both a `uint64` and a negative value.
Value roundingDownMixed(Op op, Value a, Value b) {
  const auto magnitudeOf = [](Value value) {
    const Expr bits = as(value, Type::UInt64);
    return select(isNegative(value), -bits, bits);
  };
  const Expr x = magnitudeOf(a), y = magnitudeOf(b);
  const Expr signsDiffer = isNegative(a) | isNegative(b);
  const Expr remainder = x % y;
  const Expr overshoots = signsDiffer & ne(remainder, 0);
  const Expr size = op == Op::Mod ? select(overshoots, y - remainder, remainder)
                                  : x / y + ir::convert(overshoots, Type::UInt64);
  const Expr result = select(op == Op::Mod ? isNegative(b) : signsDiffer, -size, size);
  return {ir::convert(result, op == Op::Mod && !isSigned(b.type()) ? Type::UInt64 : Type::Int64)};
}

Expr roundingDownFloat(Op op, Expr a, Expr b) {
  const Expr zero = like(a, 0);
  const Expr truncated = call(MathFunction::Fmod, a, b);
  const Expr overshoots = ne(truncated, zero) & (lt(truncated, zero) ^ lt(b, zero));
  if (op == Op::Mod) {
    return select(overshoots, truncated + b, call(MathFunction::Copysign, truncated, b));
  }
  // The difference is a multiple of `b`, so this is a whole number but for rounding.
  const Expr quotient = call(MathFunction::Rint, (a - truncated) / b);
  const Expr whole = select(overshoots, quotient - like(a, 1), quotient);
  return select(eq(b, zero), a / b, call(MathFunction::Copysign, whole, a / b));
}

}  // namespace

Type promoted(Type type) {
  return isIntegral(type) && sizeOf(type) < 4 ? Type::Int32 : computeTypeOf(type);
}

Kind commonKind(Kind a, Kind b) {
  const Type x = promoted(a.type), y = promoted(b.type);
  if (isInteger(x) && isInteger(y)) {
    if (sizeOf(x) != sizeOf(y)) return {sizeOf(x) > sizeOf(y) ? x : y};
    return {isUnsigned(x) ? x : y};
  }
  if (isInteger(x)) return {y, b.isWeak};
  if (isInteger(y)) return {x, a.isWeak};
  const Type part =
      a.isWeak == b.isWeak ? std::max(partOf(x), partOf(y)) : partOf(a.isWeak ? y : x);
  const Type complex = part == Type::Float32 ? Type::Complex64 : Type::Complex128;
  return {isComplex(x) || isComplex(y) ? complex : part, a.isWeak && b.isWeak};
}

std::optional<Kind> comparableKind(Value a, Value b) {
  const Kind usual = commonKind(kindOf(a), kindOf(b));
  if (!isUnsigned(usual.type) || (!mayBeNegative(a) && !mayBeNegative(b))) return usual;
  const Value other = isSigned(a.type()) ? b : a;
  const bool fits = other.type() != Type::UInt64 || other.expr.integer().value_or(-1) >= 0;
  return fits ? std::optional(Kind{Type::Int64}) : std::nullopt;
}

Expr as(Value value, Type type) {
  if (keepsExactBits(value, type)) return exactInteger(value, type);
  const Expr x = value.expr;
  // `c ? 0.1 : 0.2` then leaves no float64 work for run time.
  if (value.isWeak && x.op() == Op::Select && (isConstant(x[1]) || isConstant(x[2]))) {
    return select(x[0], as({x[1], true}, type), as({x[2], true}, type));
  }
  return ir::convert(x, type);
}

Diagnostic& refuseType(const Operation& at, std::string_view wanted, Type found) {
  return at.reporter.error("type-mismatch", at.range, "`{}` takes {}, not {}", at.name, wanted,
                           nameOf(found));
}

Expr convertImplicitly(Reporter& reporter, Value value, MaybeType type, SourceRange range) {
  if (!value || !type) return {};
  checkConversion(reporter, value, *type, range);
  if (isComplex(value.type()) && !isComplex(*type) && *type != Type::Bool) {
    reporter
        .warning("discarded-imaginary", range, "converting {} to {} drops the imaginary part",
                 nameOf(value.type()), nameOf(*type))
        .hint("write `z.real` or `abs(z)`");
  }
  return as(value, *type);
}

Value applyUnary(Operator op, Value a, const Operation& at) {
  if (op == Operator::Not) return {~as(a, Type::Bool)};
  if (op == Operator::Complement && !isIntegral(a.type())) {
    refuseType(at, "an integer", a.type());
    return {};
  }
  if (a.exact) return op == Operator::Add ? a : Value{-a.expr, true, -a.exact, a.isWhole};
  const Expr x = as(a, promoted(a.type()));
  return {op == Operator::Add ? x : op == Operator::Subtract ? -x : ~x, a.isWeak};
}

Value applyBinary(Operator op, Value a, Value b, const Operation& at) {
  if (!a || !b) return {};
  const Op operation = operationOf(op);
  const Kind kind = commonKind(kindOf(a), kindOf(b));
  checkLiterals(std::array{a, b}, kind.type, at);
  switch (operation) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div:
      if (isComplex(kind.type)) return {complexArithmetic(operation, a, b, kind.type), kind.isWeak};
      return realArithmetic(operation, a, b, kind);
    case Op::Lt:
    case Op::Le:
      if (isComplex(kind.type)) {
        refuseType(at, "real numbers", kind.type).hint("compare `abs(z)` or `z.real`");
        return {};
      }
      if (op == Operator::Greater || op == Operator::GreaterEqual) std::swap(a, b);
      [[fallthrough]];
    case Op::Eq:
    case Op::Ne: return {compare(operation, a, b)};
    default: return integerOperation(operation, a, b, at);
  }
}

Value partNamed(Value z, std::string_view name) {
  if (isComplex(z.type())) return {name == "real" ? realOf(z.expr) : imagOf(z.expr), z.isWeak};
  return {name == "real" ? z.expr : z.expr.context().integer(0, z.type()), z.isWeak};
}

Value extremum(Op op, Value a, Value b) {
  if (!a || !b) return {};
  if (a.type() == Type::Bool && b.type() == Type::Bool) {
    return {op == Op::Min ? a.expr & b.expr : a.expr | b.expr};
  }
  const Kind usual = commonKind(kindOf(a), kindOf(b));
  const std::optional<Kind> kind = comparableKind(a, b);
  if (kind && kind->type == usual.type) {
    return {ir::binary(op, as(a, usual.type), as(b, usual.type)), usual.isWeak};
  }
  // The signs differ: the lesser value fits the signed type, and the greater the unsigned one.
  const Type signedType = usual.type == Type::UInt32 ? Type::Int32 : Type::Int64;
  const Type type = op == Op::Min ? signedType : usual.type;
  if (kind) return {ir::convert(ir::binary(op, as(a, kind->type), as(b, kind->type)), type)};
  const Expr firstWins = op == Op::Min ? compare(Op::Lt, a, b) : compare(Op::Lt, b, a);
  return {select(firstWins, as(a, type), as(b, type))};
}

Value roundingDown(Op op, Value a, Value b) {
  const std::optional<Kind> kind = comparableKind(a, b);
  if (!kind) return roundingDownMixed(op, a, b);
  const Expr x = as(a, kind->type), y = as(b, kind->type);
  return {isFloat(kind->type) ? roundingDownFloat(op, x, y) : ir::binary(op, x, y), kind->isWeak};
}

}  // namespace ndk::sema
