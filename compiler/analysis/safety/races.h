#pragma once

#include <cstddef>
#include <tuple>

#include "compiler/ir/kernel.h"
#include "compiler/support/diagnostics.h"

namespace ndk::safety {

struct Races {
  std::ptrdiff_t errors = 0;
  std::ptrdiff_t writes = 0;  ///< Those that may race with a store, the stores included.
  SourceOffsets targets;      ///< Of those writes.

  bool areFewerThan(const Races& other) const {
    return std::tie(errors, writes) < std::tie(other.errors, other.writes);
  }
};

/// For a kernel as the front end gives it.
Races findRaces(ir::Kernel kernel, const SourceFile& file);

}  // namespace ndk::safety
