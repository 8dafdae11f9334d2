#pragma once

#include <span>

#include "compiler/ir/expr.h"

namespace ndk::ir {

/// An operation apart from its operands.
struct Operation {
  Op op = Op::Add;
  Type result = Type::Int64;
  Type operand = Type::Int64;  ///< The type of the first operand.
  int tag = 0;
};

/// The meaning of every operation from `Neg` on: constant folding and the interpreter share it.
Bits evaluate(const Operation& operation, std::span<const Bits> operands);

}  // namespace ndk::ir
