#pragma once

#include "compiler/analysis/traffic.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// How many neighbours along `variable`, which starts at `begin`, a thread should take so that
/// `accesses` move 16 bytes at a time; 1 if they would not be aligned.
int vectorWidth(Workspace& work, Traffic& traffic, const std::vector<Access>& accesses,
                ir::Expr variable, ir::Expr begin);

/// The width that `accesses` would have if they were aligned.
int naturalWidth(Traffic& traffic, const std::vector<Access>& accesses, ir::Expr variable);

/// How many rows `loop` should take as one so that its loads are aligned; 1 if that
/// gains nothing.
int rowsToFold(Workspace& work, const Stage& stage, const ir::Stmt& loop);

}  // namespace ndk::middle
