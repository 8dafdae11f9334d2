#pragma once

#include <cstdio>
#include <cstdlib>

namespace ndk::testing {

/// Aborts, which makes libFuzzer save the input.
inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "not so: %s\n", what);
  std::abort();
}

}  // namespace ndk::testing
