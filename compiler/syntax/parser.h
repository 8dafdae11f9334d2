#pragma once

#include <memory>

#include "compiler/support/diagnostics.h"
#include "compiler/syntax/ast.h"

namespace ndk::syntax {

/// Gives null if there was an error. The tree is within the limits on nesting and depth. It holds
/// the items of all the files: imported constants come first, and imported kernels last.
std::unique_ptr<File> parse(const SourceFile& source, Diagnostics& diagnostics);

}  // namespace ndk::syntax
