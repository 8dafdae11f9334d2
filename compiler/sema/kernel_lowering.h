#pragma once

#include "compiler/sema/frontend.h"
#include "compiler/sema/unit.h"

namespace ndk::sema {

/// Reports the errors of `kernel` that hold for every instance. The result is valid if the unit
/// has had none.
KernelInfo checkKernel(Unit& unit, const syntax::Kernel& kernel);

/// `info` is what `checkKernel` gave. The result is valid if the unit has had no error.
ir::Kernel lowerKernel(Unit& unit, const syntax::Kernel& kernel, const KernelInfo& info,
                       const Instance& instance);

/// Likewise for an entry of `Unit::inlined`. The result is fit only for the analysis of its axes.
ir::Kernel lowerCallee(Unit& unit, const syntax::Kernel& kernel, const Instance& instance);

}  // namespace ndk::sema
