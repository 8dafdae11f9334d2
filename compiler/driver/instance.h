#pragma once

#include <string>
#include <vector>

#include "compiler/sema/frontend.h"

/// What has to be fixed before a kernel is lowered: generics, `@static` values and leading rank.
namespace ndk::driver {

/// True if the kernel has only one instance.
bool isConcrete(const sema::KernelInfo& kernel);

sema::Instance instanceFor(const sema::KernelInfo& kernel, const rt::CallFacts& call);

/// The conditions under which a call has this instance.
std::vector<ir::Expr> guardsFor(const sema::KernelInfo& kernel, const sema::Instance& instance,
                                ir::Context& context);

/// A few instances that the kernel's author may have had in mind, the likeliest first.
std::vector<sema::Instance> plausibleInstances(const sema::KernelInfo& kernel);

/// Such as "T=float32 k=3"; empty for a concrete kernel.
std::string describe(const sema::KernelInfo& kernel, const sema::Instance& instance);

}  // namespace ndk::driver
