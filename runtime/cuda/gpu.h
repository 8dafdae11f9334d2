#pragma once

#include "runtime/backend.h"

namespace ndk::rt::cuda {

/// Runs `Cuda` variants in the device's primary context, which other libraries share.
Backend& gpuAt(int index);

/// If the shared latch of some GPU has failed, gives its record and clears it. That means a wait,
/// so it is put off while `stream` captures. Costs one load for each open GPU otherwise.
bool takeSharedFailure(Stream stream, Failure& failure);

/// Opens nothing.
void waitForOpenGpus();

}  // namespace ndk::rt::cuda
