#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ndk::driver {

/// Byte strings under keys, shared between processes. A key may hold several. Every failure is a
/// miss, and an entry is used only if it holds the whole key, is this user's and sums up right.
class DiskCache {
 public:
  /// Keys are spread over buckets that are bounded separately, so no operation reads the whole
  /// cache. The entries that were used longest ago go first.
  static constexpr std::size_t kBuckets = 64;
  static constexpr std::size_t kBucketBytes = 4 << 20;
  static constexpr std::size_t kBucketEntries = 256;

  /// An empty path gives a cache that keeps nothing.
  explicit DiskCache(std::filesystem::path folder = {}) : folder_(std::move(folder)) {}
  /// In `NDK_CACHE_DIR`, or else the XDG cache folder.
  static DiskCache fromEnvironment();

  bool isOn() const { return !folder_.empty(); }
  /// In an order that depends only on the values.
  std::vector<std::string> find(std::string_view key) const;
  void add(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path bucketOf(std::string_view key) const;

  std::filesystem::path folder_;
};

/// Tells this build of the compiler from every other; nothing if the linker left no build id.
std::optional<std::string> buildId();

}  // namespace ndk::driver
