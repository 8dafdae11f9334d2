#pragma once

#include "runtime/variant_set.h"

/// Calls whose arrays cannot be used where they lie. All of this needs arguments that bind.
namespace ndk::rt {

/// The inputs that share memory with an output. Throws `ArgumentError` if two outputs do.
ParameterSet overlappingInputs(const Signature& signature, const Call& call);

/// The arrays that are not on `device`, or are misaligned.
ParameterSet misplacedArrays(const Signature& signature, const Call& call, Device device);

/// Calls `kernel` on packed copies of the `copied` arrays, and brings back what it wrote.
void callOnCopies(const Kernel& kernel, const Call& call, const Placement& placement,
                  ParameterSet copied);

}  // namespace ndk::rt
