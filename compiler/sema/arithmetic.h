#pragma once

#include <optional>

#include "compiler/sema/reporter.h"
#include "compiler/sema/value.h"
#include "compiler/syntax/ast.h"

/// The language's conversions and operators, in terms of the IR's. No operand may be null.
namespace ndk::sema {

/// A type, as the rules of conversion see it.
struct Kind {
  Type type = Type::Int32;
  bool isWeak = false;
};

inline Kind kindOf(Value value) { return {value.type(), value.isWeak}; }

/// C's integer promotion; half types become `float32`.
Type promoted(Type type);
/// The usual arithmetic conversions, under which a weak operand widens nothing.
Kind commonKind(Kind a, Kind b);
/// The type in which `a` and `b` compare by value. A `uint64` and a signed value may have none.
std::optional<Kind> comparableKind(Value a, Value b);

Expr as(Value value, Type type);
inline Value as(Value value, Kind kind) {
  return value.exact && kind.isWeak && kind.type == value.type()
             ? value
             : Value{as(value, kind.type), kind.isWeak};
}

/// Warns if an imaginary part is lost. Either side may be unknown, which gives null.
Expr convertImplicitly(Reporter& reporter, Value value, MaybeType type, SourceRange range);

/// These give null, and report why, if the operator does not apply to the types.
Value applyUnary(syntax::Operator op, Value a, const Operation& at);
/// For all but `,`, `&&` and `||`. An unknown operand gives an unknown value.
Value applyBinary(syntax::Operator op, Value a, Value b, const Operation& at);

/// `z.real` or `z.imag`, by `name`, of any number.
Value partNamed(Value z, std::string_view name);

/// `Min` or `Max` of real values, of any mix of signs. Unknown if either is.
Value extremum(ir::Op op, Value a, Value b);
/// `FloorDiv` or `Mod` of real values, as in Python.
Value roundingDown(ir::Op op, Value a, Value b);

/// Reports that `at` needs `wanted`, such as "integers", and not `found`.
Diagnostic& refuseType(const Operation& at, std::string_view wanted, Type found);

}  // namespace ndk::sema
