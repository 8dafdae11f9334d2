#pragma once

#include <span>

#include "compiler/sema/reporter.h"
#include "compiler/sema/value.h"
#include "compiler/syntax/ast.h"

/// Warnings for expressions that are valid, but seldom mean what their writer thinks.
namespace ndk::sema {

/// `result` of the operator `node`, marked if it divides literals, or 1, and drops a remainder.
Value withTruncation(const syntax::Expr& node, std::span<const Value> operands, Value result);

/// Warns if `value` has that mark and becomes a float. Notes `float64` work that is narrowed.
void checkConversion(Reporter& reporter, Value value, Type type, SourceRange range);

/// Warns of the literals among `operands` that computing in `type` spoils.
void checkLiterals(std::span<const Value> operands, Type type, const Operation& at);

/// Warns if the range `node`, from `begin` to `end`, has literals that go down and no step.
void checkDirection(Reporter& reporter, const syntax::Expr& node, Expr begin, Expr end);

/// Warns if `node` is written as `a < b < c`.
void checkComparison(Reporter& reporter, const syntax::Expr& node);

}  // namespace ndk::sema
