#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/support/diagnostics.h"
#include "compiler/syntax/ast.h"

/// Looks at text without the grammar: before parsing, and around an error.
namespace ndk::syntax {

constexpr bool isDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool isLetter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}
constexpr bool isWordCharacter(char c) { return isLetter(c) || isDigit(c); }

/// The identifier that `text` starts with, which may be empty.
constexpr std::string_view wordAt(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size() && (length > 0 ? isWordCharacter : isLetter)(text[length])) ++length;
  return text.substr(0, length);
}

/// The first word, quoted literal or other character from `offset` on, past blanks and comments.
/// It is empty at the end of the text, and "/*" for a comment that never ends.
Name tokenAt(std::string_view text, std::uint32_t offset);

/// Reports a wrong size or encoding, characters that the language lacks, and comments or quotes
/// that never end. True if there is none of these.
bool checkCharacters(const SourceFile& source, SourceRange file, Diagnostics& diagnostics);

/// The text of `range` without comments, and with each run of blanks as one space.
std::string onOneLine(const SourceFile& source, SourceRange range);

}  // namespace ndk::syntax
