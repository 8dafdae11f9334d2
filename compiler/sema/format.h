#pragma once

#include <optional>
#include <span>

#include "compiler/ir/stmt.h"
#include "compiler/sema/reporter.h"
#include "compiler/sema/value.h"
#include "compiler/syntax/ast.h"

namespace ndk::sema {

struct PrintArgument {
  const syntax::Expr* source = nullptr;
  Value value;  ///< Null for a string.
};

/// Checks `arguments` against the string `format`, and gives a `Print` of 64-bit values alone.
/// Gives nothing after an error, or if a value is unknown.
std::optional<ir::Stmt> lowerPrint(const syntax::Expr& format,
                                   std::span<const PrintArgument> arguments, Reporter& reporter);

}  // namespace ndk::sema
