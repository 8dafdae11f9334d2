#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/analysis/safety/facts.h"
#include "compiler/ir/kernel.h"
#include "compiler/variant/target_info.h"
#include "runtime/descriptor/descriptor.h"

namespace ndk::middle {

/// Overrides of the planner's choices, by name, for experiments and tests.
using Tuning = std::map<std::string, int, std::less<>>;

/// What is known, for the whole call, of a variable of the host.
struct VariableRange {
  ir::Expr least;  ///< A size expression that uses no such variable, or null; as is the next.
  ir::Expr most;
};
using VariableRanges = std::unordered_map<ir::Expr, VariableRange>;

/// What one variant is to be made of, and for.
struct Request {
  const ir::Kernel& kernel;
  const safety::Facts& facts;
  const SourceFile& file;
  TargetInfo target;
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
  /// Set if `kernel` is one part of a program, whose sizes may then use these variables.
  const VariableRanges* hostVariables = nullptr;
  bool isTimeLoop = false;  ///< That part is one.
  bool isRepeated = false;  ///< That part stands in a loop.

  /// The same request for a rewritten kernel, or for a part of it.
  Request with(const ir::Kernel& other, const safety::Facts& itsFacts) const {
    return {other,  itsFacts,     file,   target,        call,       aheadOfTime, fixesSmallSizes,
            guards, symbolPrefix, tuning, hostVariables, isTimeLoop, isRepeated};
  }
};

}  // namespace ndk::middle
