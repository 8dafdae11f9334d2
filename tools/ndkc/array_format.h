#pragma once

#include "tools/ndkc/host_array.h"

namespace ndk::cli {

/// As NumPy's `print`: lines of at most 75 characters, and past 1,000 elements only the corners.
std::string formatArray(const HostArray& array);

}  // namespace ndk::cli
