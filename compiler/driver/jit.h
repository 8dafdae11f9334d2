#pragma once

#include "compiler/driver/compilation.h"
#include "runtime/device/devices.h"

namespace ndk::driver {

/// For this machine's CPU, or for `device`; for a default GPU if that is none.
middle::TargetInfo targetInfoFor(rt::Target target, const rt::DeviceInfo& device = {});

/// The variant that suits a call, ready to run: from the disk cache, or else compiled now.
rt::Variant variantFor(Compilation& compilation, std::size_t kernel, rt::Target target,
                       const rt::DeviceInfo& device, const rt::CallFacts& call);

}  // namespace ndk::driver
