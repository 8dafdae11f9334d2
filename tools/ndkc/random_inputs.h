#pragma once

#include "compiler/ir/kernel.h"
#include "runtime/bind/binding.h"
#include "tools/ndkc/host_array.h"

namespace ndk::cli {

/// The values that an integer input can sensibly hold.
struct IntegerRange {
  std::optional<std::int64_t> extent;  ///< The least among the dims that it indexes.
  bool ascending = false;  ///< It bounds a loop, as the row offsets of a sparse matrix do.
};

/// For each parameter, from where the kernel's loads of it flow to.
std::vector<IntegerRange> integerRanges(const ir::Kernel& kernel, const rt::Binding& call);

/// The same every time: floats in (0, 1], and integers below `range.extent`, or else below 100.
HostArray randomArray(DType type, const Shape& shape, IntegerRange range, std::uint64_t seed);

}  // namespace ndk::cli
