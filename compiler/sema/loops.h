#pragma once

#include <array>

#include "compiler/sema/statements.h"

namespace ndk::sema {

/// The begin, end and step of a range or an extent, as `int64`s. One that is unknown is null.
std::array<Expr, 3> lowerRange(Context& cx, const Node& source);

/// A range loop becomes an `ir::StmtKind::For`, as does a three-part `for` whose induction variable
/// takes constant steps towards a fixed bound. Any other loop runs until a jump leaves it.
void lowerLoop(Context& cx, Exits exits, const syntax::Stmt& stmt);

}  // namespace ndk::sema
