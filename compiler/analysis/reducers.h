#pragma once

#include <optional>

#include "compiler/ir/traverse.h"

namespace ndk::middle {

/// `target = target combine operand`.
struct Update {
  ir::Combine combine = ir::Combine::Add;
  ir::Expr operand;
};

/// The accumulation that the outermost operation of `node` could be. A difference is a sum.
std::optional<ir::Combine> combineOf(ir::Expr node);

/// Reads an `Assign` as an update whose operand does not depend on its target.
std::optional<Update> updateOf(const ir::Stmt& assign);

ir::Stmt makeUpdate(ir::Expr target, ir::Combine combine, ir::Expr operand);

/// True of float sums and products.
inline bool dependsOnOrder(ir::Combine combine, ir::Type type) {
  return combine <= ir::Combine::Mul && isFloat(partOf(type));
}

/// A variable into which a loop only folds values, with one operator that commutes and associates.
struct Reducer {
  ir::Expr variable;
  ir::Combine combine = ir::Combine::Add;

  ir::Expr identity() const { return identityOf(variable.context(), combine, variable.type()); }
  ir::Stmt fold(ir::Expr value) const { return makeUpdate(variable, combine, value); }
};

/// The operator with which `code` updates `variable`, if it has no other use for it.
std::optional<ir::Combine> reducerOf(const ir::Block& code, ir::Expr variable);

/// What the last statement of `code` adds to an element, or to a variable that has no other use
/// there. Null if it does neither.
ir::Expr termOf(const ir::Block& code);

}  // namespace ndk::middle
