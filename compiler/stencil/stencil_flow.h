#pragma once

#include "compiler/stencil/stencil.h"

namespace ndk::middle {

/// Follows values through a step, to set the `need` of each field and the `reach` of each dim.
void traceStep(Workspace& work, const ir::Kernel& kernel, Stencil& stencil);

}  // namespace ndk::middle
