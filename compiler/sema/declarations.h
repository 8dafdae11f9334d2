#pragma once

#include "compiler/sema/context.h"

namespace ndk::sema {

/// Declares the locals of `stmt` in the innermost scope. Directly inside a `switch` their storage
/// goes to `hoisted`, where later cases can see it; elsewhere that is null.
void lowerDeclaration(Context& cx, const syntax::Stmt& stmt, ir::Block* hoisted);

/// Evaluates a constant of the file, from those that `unit` already has.
Symbol lowerConstant(Unit& unit, const syntax::Variable& variable);

}  // namespace ndk::sema
