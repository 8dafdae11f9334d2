#pragma once

#include "tools/ndkc/host_array.h"

/// Numbers as NumPy 2.3 prints them, with its default options.
namespace ndk::cli {

/// A number by itself: the fewest digits that tell it from its neighbours.
std::string formatScalar(Bits value, DType type);

/// The elements that an array shows, in one notation and padded to one width.
std::vector<std::string> formatElements(std::span<const Bits> values, DType type);

}  // namespace ndk::cli
