#pragma once

#include "compiler/product/product.h"

namespace ndk::middle {

/// The architecture to plan for, as in sm_90.
int architectureOf(const Workspace& work);

/// If the GPU's matrix units can take the product, gives its factors the types that they multiply,
/// and true. No factor loses a bit, except to TF32 in a `@fast` kernel: a `float32` beside a half
/// becomes three `bfloat16` factors, whose sum it is.
bool fitToMatrixUnits(Workspace& work, Product& product);

}  // namespace ndk::middle
