#pragma once

#include <functional>
#include <optional>
#include <span>

#include "compiler/sema/reporter.h"
#include "compiler/sema/value.h"
#include "compiler/syntax/ast.h"

/// What the shapes of kernels' and funcs' parameters have in common.
namespace ndk::sema {

/// True if the shape starts with `...`.
bool hasLeading(const syntax::Variable& variable);
/// The dims after any `...`.
std::span<const syntax::Expr* const> dimsOf(const syntax::Variable& variable);

/// The outputs that a call gives: all but the scratch ones.
std::vector<const syntax::Variable*> resultsOf(const syntax::Kernel& kernel);

/// Stops at the limit on dims. `leadingRank` is what `...` stands for.
void limitRank(const syntax::Variable& variable, std::size_t leadingRank, Reporter& reporter);

/// Visits the names in `size` that stand for values: not those of functions, arrays or types.
void forEachValueName(const syntax::Expr& size,
                      const std::function<void(const syntax::Name&)>& visit);

/// The value of `unknown` at which `size` is `actual`, rounded; null unless `size` is linear in it.
Expr solveFor(Expr unknown, Expr size, Expr actual);

}  // namespace ndk::sema
