#pragma once

#include <span>
#include <string_view>

#include "compiler/sema/reporter.h"
#include "compiler/syntax/ast.h"

/// Errors for names that mean nothing here, with what the user may have meant.
namespace ndk::sema {

/// `known` lists the user's names that are in scope.
void reportUnknownName(const syntax::Name& name, bool mayBeLocal,
                       std::vector<std::string_view> known, Reporter& reporter);
void reportUnknownType(const syntax::Name& name, std::vector<std::string_view> generics,
                       Reporter& reporter);

/// Adds "did you mean" if one of `candidates` is near `word`. True if it did.
bool suggestSpelling(Diagnostic& diagnostic, std::string_view word,
                     std::span<const std::string_view> candidates);

}  // namespace ndk::sema
