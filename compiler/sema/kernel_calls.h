#pragma once

#include "compiler/sema/array_value.h"
#include "compiler/sema/context.h"

/// Calls of kernels, which are inlined: the axes become a nest, and the outputs fresh locals.
namespace ndk::sema {

/// A call whose result is a scalar, or is not used.
Value callKernel(Context& cx, const Node& call, const syntax::Kernel& kernel, Use use);

/// A call with one result. If that is assigned to a `target`, its shape can bind dummies.
ArrayValue callKernelForValue(Context& cx, const Node& call, const syntax::Kernel& kernel,
                              const View& target);

/// `(a, b) = kernel(x)`.
void lowerKernelResults(Context& cx, const Node& assignment);

}  // namespace ndk::sema
