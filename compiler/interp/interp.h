#pragma once

#include <memory>
#include <span>

#include "compiler/analysis/facts.h"
#include "compiler/ir/function.h"
#include "runtime/descriptor.h"

namespace ndk::interp {

/// Gives `variant` the steps and entry that run `kernel` unscheduled: every fill, then item after
/// item, with every access checked whatever `facts` say of it. Site numbers are the kernel's.
void attachReference(const ir::Kernel& kernel, const analysis::Facts& facts, rt::Variant& variant);

/// Gives `variant` entries that run GPU functions thread by thread. A divergent barrier, a
/// misaligned or out-of-range access and a race in shared memory throw `InternalError`.
void attachSimulator(std::span<const ir::Function> functions, rt::Variant& variant);

}  // namespace ndk::interp
