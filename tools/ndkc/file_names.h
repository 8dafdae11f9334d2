#pragma once

#include <cstdint>
#include <string>

#include "runtime/descriptor/descriptor.h"

namespace ndk::cli {

enum class OutputFormat : std::uint8_t { Npy, Npz };

/// The format in which `run` saves a kernel's outputs under `path`. Throws if the name claims one
/// that `ndkc` does not write, or that cannot hold them.
OutputFormat outputFormatFor(const std::string& path, const rt::Signature& signature);

/// Throws if `path`, an argument's value, claims a format that `ndkc` does not read.
void refuseForeignInput(const std::string& path, const rt::Parameter& parameter);

}  // namespace ndk::cli
