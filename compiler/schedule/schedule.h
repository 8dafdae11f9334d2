#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/analysis/safety/facts.h"
#include "compiler/ir/function.h"
#include "runtime/descriptor/descriptor.h"

namespace ndk::schedule {

/// Overrides of the planner's choices, by name, for experiments and tests.
using Tuning = std::map<std::string, int, std::less<>>;

struct Request {
  const ir::Kernel& kernel;
  const safety::Facts& facts;
  const SourceFile& file;
  rt::Target target = rt::Target::Cuda;
  /// The call to plan for. Without one, the result is the general variant, which has no guard.
  const rt::CallFacts* call = nullptr;
  /// Ahead of time, `call` is only a likely one: the guards keep to what correctness needs, and no
  /// size becomes a constant.
  bool aheadOfTime = false;
  /// If false, a small size becomes a constant only where `guards` pins it.
  bool fixesSmallSizes = true;
  /// Conditions that the variant's guards start with, such as the generic types.
  std::vector<ir::Expr> guards;
  std::string symbolPrefix;  ///< A C identifier that starts each function's name.
  Tuning tuning;
};

/// One line of `explain`.
struct Remark {
  ir::SiteId site = ir::SiteId::None;  ///< Unset for the kernel as a whole.
  std::string text;
};

struct Schedule {
  rt::Variant variant;  ///< Complete but for `code` and `entries`.
  std::vector<ir::Function> functions;
  std::vector<Remark> remarks;
  /// Ahead of time: guards that would give a faster variant, for calls whose sums are short.
  std::vector<ir::Expr> wishes;
};

/// For `Target::Interp` there are no steps: `interp::attachReference` adds them.
Schedule schedule(const Request& request);

}  // namespace ndk::schedule
