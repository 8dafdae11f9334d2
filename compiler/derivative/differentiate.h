#pragma once

#include "compiler/derivative/request.h"
#include "compiler/ir/kernel.h"
#include "compiler/support/diagnostics.h"

namespace ndk::derivative {

/// What it takes to differentiate a kernel, besides its IR.
struct Task {
  const rt::Signature& original;
  const rt::Signature& signature;  ///< From `signatureOf`.
  const Request& request;
  bool isLastDerivative = true;  ///< No derivative will be taken of this one.
  SourceRange range;             ///< Of the signature.
  const SourceFile& file;
  Diagnostics& diagnostics;
};

/// Replaces a lowered kernel, which has no errors, by its derivative; that is not yet normalised.
/// The derivative neither prints nor makes the original's assertions. If it reports
/// `not-differentiable`, it leaves the kernel as it is.
///
///     axis i                     nest i
///     a = x(i)                     a = x(i); g = y_cotangent(i)
///     y(i) = sin(a)                x_gradient(i) = g * cos(a)
void differentiate(Task& task, ir::Kernel& kernel);

/// For the runner of the passes.
std::string printed(const Task& task, const ir::Kernel& kernel);
void verified(const Task& task, const ir::Kernel& kernel);

}  // namespace ndk::derivative
