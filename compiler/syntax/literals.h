#pragma once

#include <string>

#include "compiler/support/diagnostics.h"
#include "compiler/syntax/ast.h"

/// These report a literal that is not valid, and then give an arbitrary value.
namespace ndk::syntax {

/// A number, or a character in single quotes.
Number readNumber(const Name& token, Diagnostics& diagnostics);

/// What the quoted `token` stands for.
std::string readString(const Name& token, Diagnostics& diagnostics);

}  // namespace ndk::syntax
