#pragma once

#include <cstddef>

/// The limits that the language sets. That of dims and axes, `kMaxRank`, is the runtime's too.
namespace ndk {

constexpr std::size_t kMaxSourceBytes = std::size_t{4} << 20;
constexpr std::size_t kMaxImports = 256;
constexpr int kMaxNesting = 256;
constexpr int kMaxExpressionDepth = 4096;
constexpr std::size_t kMaxParameters = 64;
/// Beyond this, the local arrays of an item lie in working buffers.
constexpr std::size_t kMaxLocalBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxIrNodes = 1'000'000;

/// After this many errors the front end gives up on a file.
constexpr std::size_t kMaxErrors = 100;

}  // namespace ndk
