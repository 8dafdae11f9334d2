#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "ndk/error.h"
#include "runtime/descriptor/descriptor.h"
#include "runtime/support/array_ref.h"
#include "runtime/support/number.h"

namespace ndk::rt {

/// As Python prints a tuple.
std::string toString(Shape shape);

inline std::string quoted(std::string_view name) { return "`" + std::string(name) + "`"; }

/// Joins strings, integers, shapes, types and devices.
template <class... Parts>
std::string join(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::is_convertible_v<Part, std::string_view>) {
      text += part;
    } else if constexpr (std::is_same_v<Part, DType>) {
      text += nameOf(part);
    } else if constexpr (std::is_same_v<Part, Device>) {
      text += part.name();
    } else {
      text += toString(part);
    }
  };
  (append(parts), ...);
  return text;
}

/// Throws an `ArgumentError` that starts with the kernel's name.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Signature& signature,
                                                   const Parts&... parts) {
  throw ArgumentError(join(signature.name, ": ", parts...));
}

}  // namespace ndk::rt
