#pragma once

#include "compiler/partition/lower_parts.h"

namespace ndk::middle {

/// A kernel with no nest can always be captured in a graph. So if the steps that `lowerParts` gave
/// it wait for the GPU, this adds the kernel as one nest, which runs in their place under capture.
void addCaptureFallback(Workspace& work, const NestLowering& lower,
                        std::vector<ir::Function>& functions);

}  // namespace ndk::middle
