#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ndk::driver {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using FileHandle = std::unique_ptr<std::FILE, FileCloser>;

/// A file that appears under its name only once it is complete, so that a full disk or a kill
/// leaves the earlier one whole. Errors are `std::runtime_error`s that name the path.
class AtomicFile {
 public:
  /// Follows links. A device or a pipe cannot be replaced, and is written directly.
  explicit AtomicFile(std::string path);
  ~AtomicFile();

  void write(std::string_view bytes);
  /// After this, `commit` needs no more room on the disk for the data.
  void flush();
  void commit();

 private:
  /// Throws the error in `errno`.
  [[noreturn]] void fail() const;
  std::FILE* stream();
  int createBeside(const std::filesystem::path& target);

  std::string path_;
  std::filesystem::path target_;  ///< Empty when writing directly.
  std::filesystem::path draft_;   ///< Empty while the data has no name, and so needs no cleaning.
  std::optional<unsigned> mode_;  ///< Of the file that it replaces.
  FileHandle stream_;
};

}  // namespace ndk::driver
