#pragma once

#include <set>

#include "compiler/ir/kernel.h"
#include "compiler/ir/traverse.h"

/// What a piece of code does, as far as a walk over it can tell.
namespace ndk::ir {

/// The variables that `block` declares or assigns.
ExprSet declaredIn(const Block& block);

std::set<ArrayId> arraysWritten(const Block& block);

/// Leaves out those that `block` allocates.
std::set<ArrayId> outerArraysWritten(const Block& block);

/// The arrays that `code` writes or allocates, which no other stage can read in its place.
std::set<ArrayId> arraysChangedBy(const Block& code);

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

/// True of an array that the caller or an earlier part gives, and that nothing here writes.
inline bool isInput(const Array& array) {
  return (array.space == Space::Parameter && !array.isOutput) || array.isReadOnly;
}

/// The number of bytes in `array`, if its shape is constant. It stops growing at 2^62.
std::optional<std::int64_t> constantBytes(const Array& array);

/// True if an item may keep `array` in its own memory: its size is a constant, and not large.
bool fitsOnStack(const Array& array);

/// A product of sizes for the host to evaluate. It is not folded where that would wrap.
Expr exactProduct(Expr a, Expr b);
Expr bytesOf(Context& context, const Array& array);

/// True of a `Size` leaf that cannot be negative.
bool isNaturalSize(Expr expr);

/// The leaf for a variable of the host. Only one that `isSigned` may be negative.
Expr hostVariable(Context& context, int number, bool isSigned);
bool isHostVariable(Expr expr);

}  // namespace ndk::ir
