#include "compiler/syntax/c_types.h"

#include <algorithm>

#include "compiler/syntax/scanner.h"

namespace ndk::syntax {
namespace {

using enum DType;

// clang-format off
constexpr std::pair<std::string_view, DType> kTypes[] = {
    {"int8_t", Int8}, {"int16_t", Int16}, {"int32_t", Int32}, {"int64_t", Int64},
    {"uint8_t", UInt8}, {"uint16_t", UInt16}, {"uint32_t", UInt32}, {"uint64_t", UInt64},
    {"size_t", Int64}, {"ptrdiff_t", Int64}, {"uchar", UInt8}, {"ushort", UInt16}, {"uint", UInt32},
    {"signed char", Int8}, {"unsigned char", UInt8}, {"signed int", Int32},
    {"short", Int16}, {"short int", Int16}, {"unsigned short", UInt16}, {"unsigned short int", UInt16},
    {"long", Int64}, {"long int", Int64}, {"unsigned long", UInt64}, {"unsigned long int", UInt64},
    {"long long", Int64}, {"long long int", Int64}, {"unsigned long long", UInt64},
    {"unsigned long long int", UInt64},
    {"half", Float16}, {"__half", Float16}, {"__nv_bfloat16", BFloat16},
};
// clang-format on

bool isWord(const Name& token) {
  return !token.text.empty() && isLetter(token.text[0]) && token.text != "in";
}

/// The token after `token` and any brackets that follow it.
Name afterShape(std::string_view text, const Name& token) {
  const Name next = tokenAt(text, token.range.end);
  const std::size_t end = next.text == "[" ? text.find_first_of("[];", next.range.end) : text.npos;
  return end == text.npos ? next : tokenAt(text, static_cast<std::uint32_t>(end) + 1);
}

bool standsAsType(std::string_view text, const Name& before, const Name& token, bool isInBrackets) {
  const Name next = afterShape(text, token);
  if (isWord(next) || next.text == "&") return isWord(next) || !isInBrackets;
  if (next.text == "(") return before.text == "return" || (!isWord(before) && before.text != "]");
  const bool endsLongerName = (token.text == "long" || token.text == "short") &&
                              (before.text == "long" || before.text == "unsigned");
  if (next.text == ">") {
    const std::string_view after = tokenAt(text, next.range.end).text;
    return (before.text == "<" || endsLongerName) && (after == "(" || after == ":");
  }
  // In brackets, `(long) - 1` may be all that there is of a dummy.
  return next.text == ")" && (before.text == "(" || endsLongerName) &&
         (!isInBrackets || isWord(tokenAt(text, next.range.end)));
}

}  // namespace

std::optional<DType> typeOfC(std::string_view spelling) {
  for (const auto& [name, type] : kTypes) {
    if (name == spelling) return type;
  }
  return std::nullopt;
}

std::set<std::string_view> undeclaredTypesOfC(std::string_view text) {
  std::set<std::string_view> found, declared;
  int brackets = 0;
  for (Name before, token = tokenAt(text, 0); !token.text.empty();
       before = token, token = tokenAt(text, token.range.end)) {
    brackets += (token.text == "[") - (token.text == "]");
    if (isWord(token) && typeOfC(token.text))
      (standsAsType(text, before, token, brackets > 0) ? found : declared).insert(token.text);
  }
  std::erase_if(found, [&](std::string_view name) { return declared.contains(name); });
  return found;
}

}  // namespace ndk::syntax
