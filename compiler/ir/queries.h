#pragma once

#include <set>

#include "compiler/ir/kernel.h"
#include "compiler/ir/traverse.h"

/// What a piece of code does, as far as a walk over it can tell.
namespace ndk::ir {

/// The variables that `block` declares or assigns.
ExprSet declaredIn(const Block& block);

std::set<ArrayId> arraysWritten(const Block& block);

std::set<ArrayId> arraysLoaded(const Block& block);

bool contains(const Block& block, StmtKind kind);

/// True if `stmt` or one inside it writes memory or prints.
bool hasEffects(const Stmt& stmt);

bool hasEffects(const Block& block);

bool hasLoop(const Block& block);
int statementCount(const Block& block);

/// The variables that may differ between the iterations of `loop`.
ExprSet changingIn(const Stmt& loop);
bool mentionsAny(const std::vector<Expr>& exprs, const ExprSet& nodes);
/// Tests the operands and indices of `stmt` alone.
bool usesAny(const Stmt& stmt, const ExprSet& nodes);

/// True of an array that the caller passes, and that nothing writes.
inline bool isInput(const Array& array) {
  return array.space == Space::Parameter && !array.isOutput;
}

}  // namespace ndk::ir
