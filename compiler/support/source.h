#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ndk {

/// Bytes `[begin, end)` of a source file's text.
struct SourceRange {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

/// Both count from 1; columns count characters.
struct SourcePosition {
  int line = 0;
  int column = 0;
};

class SourceFile {
 public:
  /// Drops a UTF-8 byte order mark.
  SourceFile(std::string name, std::string text);

  const std::string& name() const { return name_; }
  const std::string& text() const { return text_; }
  std::string_view textOf(SourceRange range) const;
  SourcePosition positionOf(std::uint32_t offset) const;
  /// Without its line end.
  std::string_view line(int number) const;

 private:
  std::string name_;
  std::string text_;
  std::vector<std::uint32_t> lineStarts_;
};

}  // namespace ndk
