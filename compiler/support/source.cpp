#include "compiler/support/source.h"

#include <algorithm>

#include "compiler/support/text.h"

namespace ndk {

void SourceFile::add(std::string name, std::string text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (!files_.empty()) text_ += '\n';
  const auto begin = static_cast<std::uint32_t>(text_.size());
  text_ += text;
  files_.push_back(
      {std::move(name), {begin, static_cast<std::uint32_t>(text_.size())}, {files_.size()}});
  lineStarts_.push_back(begin);
  for (std::size_t i = begin; i < text_.size(); ++i) {
    if (text_[i] == '\n') lineStarts_.push_back(static_cast<std::uint32_t>(i + 1));
  }
}

void SourceFile::show(std::size_t file, std::size_t importer) {
  files_[importer].visible.insert(files_[file].visible.begin(), files_[file].visible.end());
}

const SourceFile::File& SourceFile::fileAt(std::uint32_t offset) const {
  const auto begin = [](const File& file) { return file.range.begin; };
  return *(std::ranges::upper_bound(files_, offset, {}, begin) - 1);
}

bool SourceFile::sees(std::string_view use, std::string_view definition) const {
  // A name that the compiler has made up counts as one of the first file.
  const auto fileOf = [&](std::string_view view) -> const File& {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(view.data()) -
                                  reinterpret_cast<std::uintptr_t>(text_.data());
    return offset < text_.size() ? fileAt(static_cast<std::uint32_t>(offset)) : files_[0];
  };
  return fileOf(use).visible.contains(&fileOf(definition) - files_.data());
}

std::string_view SourceFile::textOf(SourceRange range) const {
  if (range.begin >= text_.size() || range.end <= range.begin) return {};
  return std::string_view(text_).substr(range.begin, range.end - range.begin);
}

SourcePosition SourceFile::positionOf(std::uint32_t offset) const {
  const auto next = std::ranges::upper_bound(lineStarts_, offset);
  const auto first = std::ranges::lower_bound(lineStarts_, fileAt(offset).range.begin);
  const std::size_t before = countCharacters(textOf({*(next - 1), offset}));
  return {static_cast<int>(next - first), static_cast<int>(before) + 1};
}

SourceRange SourceFile::lineAt(std::uint32_t offset) const {
  const auto next = std::ranges::upper_bound(lineStarts_, offset);
  SourceRange line{*(next - 1), next != lineStarts_.end()
                                    ? *next - 1
                                    : static_cast<std::uint32_t>(text_.size())};
  if (textOf(line).ends_with('\r')) --line.end;
  return line;
}

}  // namespace ndk
