#pragma once

#include <memory>

#include "compiler/support/diagnostics.h"
#include "compiler/syntax/ast.h"

namespace ndk::syntax {

/// Gives null if there was an error. The tree is within the limits on nesting and depth.
std::unique_ptr<File> parse(const SourceFile& source, Diagnostics& diagnostics);

}  // namespace ndk::syntax
