#pragma once

#include "compiler/sema/statements.h"

namespace ndk::sema {

/// A range loop becomes an `ir::StmtKind::For`, as does a three-part `for` whose induction variable
/// takes constant steps towards a fixed bound. Any other loop runs until a jump leaves it.
void lowerLoop(Context& cx, Exits exits, const syntax::Stmt& stmt);

}  // namespace ndk::sema
