#pragma once

#include "compiler/ir/kernel.h"
#include "compiler/support/diagnostics.h"

namespace ndk::safety {

/// True if fewer conflicts are errors in `a` than in `b`, or as many are and fewer writes may race.
bool hasFewerRaces(const ir::Kernel& a, const ir::Kernel& b, const SourceFile& file);

}  // namespace ndk::safety
