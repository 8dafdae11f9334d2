#include "compiler/syntax/scanner.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/support/limits.h"
#include "compiler/support/text.h"

namespace ndk::syntax {
namespace {

using namespace std::string_view_literals;

struct Lookalike {
  char32_t code;
  std::string_view name;
  std::string_view replacement;
};

constexpr Lookalike kLookalikes[] = {
    {0x00A0, "no-break space", "a plain space"},
    {0x00B2, "superscript two", "`x * x`"},
    {0x00B7, "middle dot", "`*`"},
    {0x00D7, "multiplication sign", "`*`"},
    {0x00F7, "division sign", "`/`"},
    {0x037E, "Greek question mark", "`;`"},
    {0x03C0, "Greek letter pi", "`pi`"},
    {0x2009, "thin space", "a plain space"},
    {0x200B, "zero-width space", "nothing"},
    {0x2010, "hyphen", "`-`"},
    {0x2013, "en dash", "`-`"},
    {0x2014, "em dash", "`-`"},
    {0x2018, "left curly quote", "`'`"},
    {0x2019, "right curly quote", "`'`"},
    {0x201C, "left curly quote", "`\"`"},
    {0x201D, "right curly quote", "`\"`"},
    {0x2026, "ellipsis", "`...`"},
    {0x202F, "narrow no-break space", "a plain space"},
    {0x2212, "Unicode minus sign", "`-`"},
    {0x2217, "asterisk operator", "`*`"},
    {0x2260, "not-equal sign", "`!=`"},
    {0x2264, "less-or-equal sign", "`<=`"},
    {0x2265, "greater-or-equal sign", "`>=`"},
    {0x226A, "much-less-than sign", "`<<`"},
    {0x3000, "ideographic space", "a plain space"},
    {0xFEFF, "byte order mark", "nothing"},
    {0xFF08, "full-width parenthesis", "`(`"},
    {0xFF09, "full-width parenthesis", "`)`"},
    {0xFF0C, "full-width comma", "`,`"},
    {0xFF1B, "full-width semicolon", "`;`"},
};

bool isBlank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

std::size_t endOfLine(std::string_view text, std::size_t at) {
  return std::min(text.find('\n', at), text.size());
}

std::size_t skipBlanks(std::string_view text, std::size_t at) {
  while (at < text.size()) {
    const std::string_view rest = text.substr(at);
    if (isBlank(rest[0])) {
      ++at;
    } else if (rest.starts_with("//") || rest.starts_with("#pragma unroll")) {
      at = endOfLine(text, at);
    } else if (const auto end = rest.starts_with("/*") ? rest.find("*/", 2) : rest.npos;
               end != rest.npos) {
      at += end + 2;
    } else {
      break;
    }
  }
  return at;
}

/// The length of the literal that `text` starts with, or 1 if its line does not close it.
std::size_t quotedLength(std::string_view text) {
  for (std::size_t i = 1; i < text.size() && text[i] != '\n'; ++i) {
    if (text[i] == text[0]) return i + 1;
    if (text[i] == '\\' && !text.substr(i + 1).starts_with('\n')) ++i;
  }
  return 1;
}

std::size_t tokenLength(std::string_view text) {
  if (text.empty()) return 0;
  if (text.starts_with("/*")) return 2;
  if (text[0] == '"' || text[0] == '\'') return quotedLength(text);
  if (!isWordCharacter(text[0])) return firstCharacter(text).value_or(Character{}).bytes;
  return static_cast<std::size_t>(std::ranges::find_if_not(text, isWordCharacter) - text.begin());
}

std::string_view wideEncodingOf(std::string_view text) {
  if (text.starts_with("\xFF\xFE\0\0"sv) || text.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) return "UTF-16";
  const bool alternates = text.size() >= 4 && (text[0] == 0) != (text[1] == 0) &&
                          (text[0] == 0) == (text[2] == 0) && (text[1] == 0) == (text[3] == 0);
  return alternates ? "UTF-16" : "";
}

bool checkEncoding(std::string_view text, std::uint32_t begin, Diagnostics& diagnostics) {
  if (const std::string_view encoding = wideEncodingOf(text.substr(begin)); !encoding.empty()) {
    diagnostics
        .error("encoding", {begin, begin}, fmt::format("the file is encoded as {}", encoding))
        .hint("save it as UTF-8");
    return false;
  }
  for (std::uint32_t at = begin; at < text.size();) {
    const std::optional<Character> character = firstCharacter(text.substr(at));
    if (!character || character->code == 0) {
      diagnostics
          .error("encoding", {at, at + 1},
                 fmt::format("the byte 0x{:02X} is not valid in UTF-8 text",
                             static_cast<unsigned char>(text[at])))
          .hint("save the file as UTF-8");
      return false;
    }
    // Read as a blank, it would let a `//` comment swallow the lines after it.
    if (text[at] == '\r' && at + 1 < text.size() && text[at + 1] != '\n' && text[at + 1] != '\r') {
      diagnostics.error("encoding", {at, at + 1}, "a line ends with a carriage return alone")
          .hint("save the file with LF or CRLF line ends");
      return false;
    }
    at += static_cast<std::uint32_t>(character->bytes);
  }
  return true;
}

void reportHash(std::string_view text, const Name& hash, Diagnostics& diagnostics) {
  const Name next = tokenAt(text, hash.range.end);
  const std::string_view word = next.range.begin == hash.range.end ? next.text : "";
  std::string_view hint;
  if (word == "define" || word == "undef") {
    hint = "write `constant int32 N = 16;` for a value, or a `func` for a macro";
  } else if (word == "include") {
    hint = "the math functions are built in, and `import \"file.ndk\";` brings in your own";
  } else if (word == "pragma") {
    hint = "remove it: only `#pragma unroll` may stay, and that has no effect";
  } else if (word.starts_with("if") || word == "else" || word == "elif" || word == "endif") {
    hint = "use a plain `if` on a `constant`, or on a `@static` input";
  } else {
    diagnostics.error("stray-character", hash.range, "`#` does not start a comment")
        .hint("write `//`");
    return;
  }
  diagnostics
      .error("cuda-construct", {hash.range.begin, next.range.end},
             fmt::format("`#{}` has no meaning here: there is no preprocessor", word))
      .hint(std::string(hint));
}

void reportStray(const Name& token, Diagnostics& diagnostics) {
  const char32_t code = firstCharacter(token.text).value_or(Character{}).code;
  const std::string number = fmt::format("U+{:04X}", static_cast<std::uint32_t>(code));
  const auto* known = std::ranges::find(kLookalikes, code, &Lookalike::code);
  if (known != std::end(kLookalikes)) {
    diagnostics
        .error("stray-character", token.range,
               fmt::format("unexpected {} ({})", known->name, number))
        .hint(fmt::format("write {} in its place", known->replacement));
    return;
  }
  const bool isControl = code < 0x20 || (code >= 0x7F && code < 0xA0);
  Diagnostic& error = diagnostics.error(
      "stray-character", token.range,
      isControl ? fmt::format("unexpected control character {}", number)
                : fmt::format("unexpected character `{}` ({})", token.text, number));
  if (code == '\\') error.hint("remove it: a statement may run over several lines");
  if (code >= 0xA0) error.hint("outside comments and strings, only ASCII is allowed");
}

bool isStray(char first) {
  const auto code = static_cast<unsigned char>(first);
  return code < 0x20 || code >= 0x7F || code == '$' || code == '`' || code == '\\';
}

/// The end of the line at `at`, and of those that a backslash joins to it.
std::size_t endOfDirective(std::string_view text, std::size_t at) {
  for (at = endOfLine(text, at); at < text.size(); at = endOfLine(text, at + 1)) {
    if (!text.substr(0, at).ends_with('\\') && !text.substr(0, at).ends_with("\\\r")) break;
  }
  return at;
}

}  // namespace

Name tokenAt(std::string_view text, std::uint32_t offset) {
  const auto begin = static_cast<std::uint32_t>(skipBlanks(text, offset));
  const auto length = static_cast<std::uint32_t>(tokenLength(text.substr(begin)));
  return {text.substr(begin, length), {begin, begin + length}};
}

bool checkCharacters(const SourceFile& source, SourceRange file, Diagnostics& diagnostics) {
  const std::string_view text = source.textUpTo(file.end);
  if (text.size() > kMaxSourceBytes) {
    diagnostics.error("limit", {},
                      fmt::format("the source has {} bytes, past the limit of 4 MiB", text.size()));
    return false;
  }
  if (!checkEncoding(text, file.begin, diagnostics)) return false;

  std::size_t errors = 0;
  std::size_t next = file.begin;
  while (errors < kMaxErrors) {
    const Name token = tokenAt(text, static_cast<std::uint32_t>(next));
    if (token.text.empty()) break;
    next = token.range.end;
    if (token.text == "/*") {
      diagnostics.error("syntax", token.range, "this comment never ends")
          .hint("close it with `*/`");
      next = text.size();
    } else if (token.text == "\"" || token.text == "'") {
      diagnostics.error("syntax", token.range, "this quote is not closed on its line");
      next = endOfLine(text, next);
    } else if (token.text == "#") {
      reportHash(text, token, diagnostics);
      next = endOfDirective(text, next);
    } else if (isStray(token.text[0])) {
      reportStray(token, diagnostics);
      while (next < text.size() && static_cast<unsigned char>(text[next]) >= 0x80) ++next;
    } else {
      continue;
    }
    ++errors;
  }
  return errors == 0;
}

std::string onOneLine(const SourceFile& source, SourceRange range) {
  const std::string_view text = source.textOf(range);
  std::string line;
  std::uint32_t end = 0;
  for (Name token = tokenAt(text, 0); !token.text.empty(); token = tokenAt(text, end)) {
    if (token.range.begin > end && !line.empty()) line += ' ';
    line += token.text;
    end = token.range.end;
  }
  return line;
}

}  // namespace ndk::syntax
