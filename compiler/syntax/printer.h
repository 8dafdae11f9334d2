#pragma once

#include <string>

#include "compiler/syntax/ast.h"

namespace ndk::syntax {

/// The tree as an outline with a line for each declaration and statement. Expressions are in prefix
/// form, as in `(+ a (* b c))`, so that their grouping shows.
std::string print(const File& file);

}  // namespace ndk::syntax
