#pragma once

#include <span>

#include "compiler/sema/context.h"

namespace ndk::sema {

/// Where the jumps in a statement go. A target is null if there is nothing to leave.
struct Exits {
  const syntax::Func* func = nullptr;  ///< Null in a kernel's own body.
  MaybeType resultType;
  Expr result;       ///< The variable that `return` assigns.
  View resultArray;  ///< Or the array.
  JumpTarget* onReturn = nullptr;
  JumpTarget* onBreak = nullptr;
  JumpTarget* onContinue = nullptr;
  bool isInNest = false;
};

void lowerKernelBody(Context& cx, std::span<const syntax::Stmt* const> body);
/// Gives what `func` returns, unless that is an array, which goes to `resultArray`. Its parameters
/// must be in scope.
Value lowerFuncBody(Context& cx, const syntax::Func& func, MaybeType resultType,
                    const View& resultArray);

/// `hoisted` is as for `lowerDeclaration`.
void lowerStatement(Context& cx, const Exits& exits, const syntax::Stmt& stmt,
                    ir::Block* hoisted = nullptr);
/// The code of `stmt`, lowered in a scope of its own and kept out of the current block.
ir::Block lowerNested(Context& cx, const Exits& exits, const syntax::Stmt& stmt);

}  // namespace ndk::sema
