#pragma once

#include <span>

#include "compiler/ir/kernel.h"

namespace ndk::ir {

/// Rewrites `code` to compute `values` in variables alone, by unrolling its constant loops. Returns
/// false if it still needs an array, or prints. A failed check ends any loop in it.
bool computeInVariables(Kernel& kernel, Block& code, std::vector<Expr>& values);

/// Appends an `Apply` of the operator numbered `id`, and gives its results.
std::vector<Expr> applyOperator(int id, std::span<const Expr> left, std::span<const Expr> right,
                                Block& out);

/// Replaces each `Apply` by the code of its operator.
void inlineOperators(Context& context, std::span<const UserOperator> operators, Block& block);

/// Replaces each run of accumulations with a user's operator by loads, an `Apply` and stores.
void expandUserUpdates(std::span<const UserOperator> operators, Block& block);

/// Tests the statements of `kernel`, and those of its operators.
bool anyStmtOrOperator(const Kernel& kernel, const std::function<bool(const Stmt&)>& test);

}  // namespace ndk::ir
