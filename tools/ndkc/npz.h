#pragma once

#include "compiler/driver/atomic_file.h"
#include "tools/ndkc/host_array.h"

/// NumPy's format for several arrays: a zip archive of .npy files.
namespace ndk::cli {

/// Errors in these two are `std::runtime_error`s that do not name the file.
std::vector<std::string> npzMembers(const std::string& path);
HostArray loadNpz(const std::string& path, const std::string& name);

/// The same arrays give the same bytes.
void writeNpz(driver::AtomicFile& file, std::span<const NamedArray> arrays);

}  // namespace ndk::cli
