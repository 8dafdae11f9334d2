#pragma once

#include "compiler/ir/stmt.h"

namespace ndk::ir {

/// True if `update` gives the same result when its operand is first converted to `type`, in which
/// its element is computed. Integer arithmetic wraps alike at any width, but an order does not.
inline bool mayConvertOperand(const Stmt& update, Type type) {
  const Type operand = update.operands[0].type();
  const bool picks = update.combine == Combine::Min || update.combine == Combine::Max;
  return operand == type || (isInteger(type) && isInteger(operand) && !picks);
}

}  // namespace ndk::ir
