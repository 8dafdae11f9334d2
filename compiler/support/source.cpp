#include "compiler/support/source.h"

#include <algorithm>

#include "compiler/support/text.h"

namespace ndk {

SourceFile::SourceFile(std::string name, std::string text)
    : name_(std::move(name)), text_(std::move(text)) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text_.starts_with(kByteOrderMark)) text_.erase(0, kByteOrderMark.size());
  lineStarts_.push_back(0);
  for (std::size_t i = 0; i < text_.size(); ++i) {
    if (text_[i] == '\n') lineStarts_.push_back(static_cast<std::uint32_t>(i + 1));
  }
}

std::string_view SourceFile::textOf(SourceRange range) const {
  if (range.begin >= text_.size() || range.end <= range.begin) return {};
  return std::string_view(text_).substr(range.begin, range.end - range.begin);
}

SourcePosition SourceFile::positionOf(std::uint32_t offset) const {
  const auto next = std::ranges::upper_bound(lineStarts_, offset);
  const std::size_t before = countCharacters(textOf({*(next - 1), offset}));
  return {static_cast<int>(next - lineStarts_.begin()), static_cast<int>(before) + 1};
}

std::string_view SourceFile::line(int number) const {
  const auto index = static_cast<std::size_t>(number);
  if (number < 1 || index > lineStarts_.size()) return {};
  const auto size = static_cast<std::uint32_t>(text_.size());
  std::string_view text =
      textOf({lineStarts_[index - 1], index < lineStarts_.size() ? lineStarts_[index] - 1 : size});
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

}  // namespace ndk
