#pragma once

#include <optional>

#include "compiler/analysis/scans/trace.h"

/// How the new value of a carried variable is made from the old one.
namespace ndk::middle {

/// Where the new value depends on the old one at all. Elsewhere, `step` is a reset.
ir::Expr keepsOldValue(const VariableTrace& trace, const VariableTrace::Assignment& step);

/// True if the new value is the old one with other values folded in by one operator, or is a reset.
/// `combine` is that operator. It is set if it was empty and `step` uses one.
bool isFold(const VariableTrace& trace, const VariableTrace::Assignment& step,
            std::optional<ir::Combine>& combine);

/// The `a` for which the new value is `a * old + b`, as a `factorTypeOf` the variable; or null.
ir::Expr factorOf(const VariableTrace& trace, const VariableTrace::Assignment& step);

/// Floats have their factors in double precision, since those are multiplied very many times.
inline ir::Type factorTypeOf(ir::Type type) {
  return isFloat(partOf(type)) ? doublePrecisionOf(type) : type;
}

}  // namespace ndk::middle
