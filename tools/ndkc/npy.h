#pragma once

#include <functional>
#include <limits>

#include "compiler/driver/atomic_file.h"
#include "tools/ndkc/host_array.h"

/// NumPy's format for one array. Errors are `std::runtime_error`s that do not name the file.
namespace ndk::cli {

struct ByteSource {
  /// Fills as much of the buffer as there is data for, and says how much.
  std::function<std::size_t(std::span<std::byte>)> read;
  /// No more than this can be read, so a header that claims more is refused before allocating.
  std::uint64_t size = std::numeric_limits<std::uint64_t>::max();
};

HostArray readNpy(const ByteSource& source);
HostArray loadNpy(const std::string& path);

/// What comes before `array.bytes()` in a file.
std::string npyHeader(const HostArray& array);
void writeNpy(driver::AtomicFile& file, const HostArray& array);

}  // namespace ndk::cli
