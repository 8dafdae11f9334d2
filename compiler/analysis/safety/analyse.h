#pragma once

#include "compiler/analysis/safety/facts.h"
#include "compiler/support/diagnostics.h"

namespace ndk::safety {

/// Settles bounds, assigns axes and finds coverage for a normalised kernel, and converts the
/// operands of accumulations that contend. The facts mean nothing if it reports an error.
Facts analyse(ir::Kernel& kernel, const SourceFile& file, Diagnostics& diagnostics);

}  // namespace ndk::safety
