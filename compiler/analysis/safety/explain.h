#pragma once

#include <string>
#include <vector>

#include "compiler/analysis/safety/facts.h"
#include "compiler/support/source.h"

namespace ndk::safety {

/// One sentence of `ndkc explain`, about the code at `range`.
struct Explanation {
  SourceRange range;
  std::string text;
};

/// What the analysis found, in source order: each axis's role, how each access is settled, each
/// accumulation, the fills that are dropped, and the `float64` work that float literals leave.
std::vector<Explanation> explain(const ir::Kernel& kernel, const Facts& facts,
                                 const SourceFile& file);

}  // namespace ndk::safety
