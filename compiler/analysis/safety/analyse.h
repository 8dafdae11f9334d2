#pragma once

#include "compiler/analysis/safety/facts.h"
#include "compiler/support/diagnostics.h"

namespace ndk::safety {

/// Settles bounds, assigns axes and finds coverage for a normalised kernel, and converts the
/// operands of accumulations that contend. It orders the axes of each nest, and drops
/// the checks of sizes that it leaves to the launch. The facts mean nothing if it reports an error.
/// With a `float32` h:
///
///     accumulate add h(k), e       accumulate add h(k), float32(e)
Facts analyse(ir::Kernel& kernel, const SourceFile& file, Diagnostics& diagnostics);

}  // namespace ndk::safety
