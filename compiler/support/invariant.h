#pragma once

#include <stdexcept>
#include <string>

namespace ndk {

/// A fault of the compiler, never of the kernel. It is thrown so that a host process survives.
class InternalError : public std::logic_error {
 public:
  explicit InternalError(const std::string& what)
      : std::logic_error("internal error in ndkernel: " + what) {}
};

inline void invariant(bool holds, const char* what) {
  if (!holds) throw InternalError(what);
}

}  // namespace ndk
