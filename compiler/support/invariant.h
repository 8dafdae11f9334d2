#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace ndk {

/// A fault of the compiler, never of the kernel. It is thrown so that a host process survives.
class InternalError : public std::logic_error {
 public:
  explicit InternalError(const std::string& what) : std::logic_error(std::string(kPrefix) + what) {}

  /// The message without its prefix.
  const char* fault() const { return what() + kPrefix.size(); }

 private:
  static constexpr std::string_view kPrefix = "internal error in ndkernel: ";
};

inline void invariant(bool holds, const char* what) {
  if (!holds) throw InternalError(what);
}

}  // namespace ndk
