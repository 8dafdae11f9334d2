#pragma once

#include "runtime/device/layout.h"
#include "runtime/exec/variant_set.h"

/// Calls whose arrays cannot be used where they lie. All of this needs arguments that bind.
namespace ndk::rt {

/// Throws `ArgumentError` if the outputs `p` and `q`, which lie at `a` and `b`, share memory.
/// Whoever passes a copy in place of an output must ask this about the original.
void requireApart(const Signature& signature, std::size_t p, const Footprint& a, std::size_t q,
                  const Footprint& b);

/// The inputs that share memory with an output. Throws `ArgumentError` if two outputs do.
ParameterSet overlappingInputs(const Signature& signature, const Call& call);

/// The arrays that are not on `device`, or are misaligned.
ParameterSet misplacedArrays(const Signature& signature, const Call& call, Device device);

/// Calls `kernel` on packed copies of the `copied` arrays, and brings back what it wrote.
void callOnCopies(const Kernel& kernel, const Call& call, const Placement& placement,
                  ParameterSet copied);

}  // namespace ndk::rt
