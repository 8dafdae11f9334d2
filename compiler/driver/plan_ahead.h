#pragma once

#include "compiler/driver/compilation.h"
#include "compiler/driver/definitions.h"

namespace ndk::driver {

/// One instance of a kernel, for one target.
struct AheadRequest {
  const Compilation& compilation;
  std::size_t kernel = 0;
  const Analysed& analysed;
  const Defined& defined;
  middle::TargetInfo target;
  std::string_view symbol;
};

/// Appends variants that together serve every call, the most particular first.
void planAhead(const AheadRequest& request, std::vector<middle::Lowered>& variants);

}  // namespace ndk::driver
