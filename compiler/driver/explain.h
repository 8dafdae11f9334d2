#pragma once

#include "compiler/driver/compilation.h"

namespace ndk::driver {

/// What the analysis found and the planner chose, by source line. `call` may be null.
std::string explain(Compilation& compilation, std::size_t kernel, rt::Target target,
                    const rt::CallFacts* call);

}  // namespace ndk::driver
