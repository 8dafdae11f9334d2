#pragma once

#include <set>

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

}  // namespace ndk::ir
