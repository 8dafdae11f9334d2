#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ndk {

/// Bytes `[begin, end)` of a source file's text.
struct SourceRange {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};
/// Things in the source, each named by its `SourceRange::begin`.
using SourceOffsets = std::set<std::uint32_t>;

/// Both count from 1, in the file that holds the place; columns count characters.
struct SourcePosition {
  int line = 0;
  int column = 0;
};

/// The text of a file, followed by that of each file that it imports, so that one offset names a
/// place in any of them.
class SourceFile {
 public:
  struct File {
    std::string name;
    SourceRange range;
    std::set<std::size_t> visible;  ///< The numbers of those that it imports, and its own.
  };

  SourceFile(std::string name, std::string text) { add(std::move(name), std::move(text)); }
  /// Drops a UTF-8 byte order mark. Views of the text so far become void.
  void add(std::string name, std::string text);
  /// Lets `importer` see the names that `file` sees.
  void show(std::size_t file, std::size_t importer);

  /// Of the first file.
  const std::string& name() const { return files_[0].name; }
  const std::vector<File>& files() const { return files_; }
  const File& fileAt(std::uint32_t offset) const;
  /// True if the file that holds `use` sees that of `definition`. Both are views of the text.
  bool sees(std::string_view use, std::string_view definition) const;

  const std::string& text() const { return text_; }
  std::string_view textOf(SourceRange range) const;
  std::string_view textUpTo(std::uint32_t end) const { return textOf({0, end}); }
  SourcePosition positionOf(std::uint32_t offset) const;
  /// The line that holds `offset`, without its line end.
  SourceRange lineAt(std::uint32_t offset) const;

 private:
  std::string text_;
  std::vector<File> files_;
  std::vector<std::uint32_t> lineStarts_;
};

}  // namespace ndk
