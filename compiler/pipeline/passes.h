#pragma once

#include <string_view>
#include <vector>

#include "compiler/derivative/differentiate.h"
#include "compiler/ir/function.h"
#include "compiler/pipeline/runner.h"
#include "compiler/support/diagnostics.h"
#include "compiler/variant/remark.h"
#include "compiler/variant/request.h"

namespace ndk::middle {

void differentiate(const Runner& runner, derivative::Task task, ir::Kernel& kernel);

/// Normalises a kernel, and finds its facts. They mean nothing if it reports an error.
safety::Facts checkKernel(const Runner& runner, ir::Kernel& kernel, const SourceFile& file,
                          Diagnostics& diagnostics);

/// A variant before code generation.
struct Lowered {
  rt::Variant variant;  ///< Complete but for `code` and `entries`.
  std::vector<ir::Function> functions;
  std::vector<Remark> remarks;
  /// Ahead of time: guards that would give a faster variant, for calls whose sums are short.
  std::vector<ir::Expr> wishes;
  /// For `Target::Interp`: those of the request's facts that hold under the variant's guards.
  const safety::Facts* facts = nullptr;
};

/// For `Target::Interp` there are no steps: `interp::attachReference` adds them.
Lowered lowerVariant(const Runner& runner, const Request& request);

/// Each once, in the order in which they first run.
std::vector<std::string_view> passNames();

}  // namespace ndk::middle
