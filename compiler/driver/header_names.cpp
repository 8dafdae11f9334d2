#include "compiler/driver/header_names.h"

#include <algorithm>
#include "compiler/support/text.h"

namespace ndk::driver {
namespace {

constexpr std::string_view kReserved =
    // Keywords of C and C++.
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class compl concept const const_cast consteval constexpr constinit continue"
    " contract_assert co_await co_return co_yield decltype default delete do double dynamic_cast"
    " else enum explicit export extern false float for friend goto if inline int long mutable"
    " namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert"
    " static_cast struct switch template this thread_local throw true try typedef typeid typename"
    " typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq"
    // Macros of compilers and standard headers that a formula might use.
    " I NULL EOF WEOF NAN INFINITY BUFSIZ EDOM ERANGE EIO ETIME EINVAL EAGAIN EBUSY EPERM EPIPE "
    "EADV"
    " ENOENT EFAULT EXDEV ELOOP EPROTO EXIT_SUCCESS EXIT_FAILURE CHAR_BIT BYTE_ORDER BIG_ENDIAN"
    " LITTLE_ENDIAN M_E M_PI M_PI_2 M_PI_4 M_SQRT2 M_LN2 M_LN10 HUGE_VAL RAND_MAX INT_MAX INT_MIN"
    " UINT_MAX LONG_MAX LONG_MIN SIZE_MAX FLT_MAX FLT_MIN DBL_MAX DBL_MIN FLT_EPSILON DBL_EPSILON"
    " INT32_MAX INT32_MIN INT64_MAX INT64_MIN UINT32_MAX UINT64_MAX MAXFLOAT alloca assert complex"
    " errno imaginary linux math_errhandling noreturn offsetof stderr stdin stdout unix va_arg"
    " va_copy va_end va_start"
    // What generated code names.
    " DLTensor int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t kDLBool kDLInt"
    " kDLUInt kDLFloat ndk std options ";

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isUpper(char c) { return c >= 'A' && c <= 'Z'; }
bool isWordCharacter(char c) { return isDigit(c) || isUpper(c) || (c >= 'a' && c <= 'z'); }

bool isReserved(const std::string& name) {
  return kReserved.find(" " + name + " ") != std::string_view::npos;
}

/// GCC warns of the characters that change the direction of text, and they can disguise code.
std::string withoutDirectionMarks(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [code, bytes] = firstCharacter(text).value_or(Character{});
    const bool turns = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    if (!turns) result += text.substr(0, bytes);
    text.remove_prefix(bytes);
  }
  return result;
}

}  // namespace

std::string NameScope::claim(std::string_view name) {
  std::string result;
  for (const char c : name) result += isWordCharacter(c) ? c : '_';
  const bool isImplementations =
      result.size() > 1 && result[0] == '_' && (result[1] == '_' || isUpper(result[1]));
  if (result.empty() || isDigit(result[0]) || isImplementations) result.insert(0, "k");
  if (result.starts_with("ndk_") || result.starts_with("NDK_")) result.insert(0, "k");
  while (isReserved(result) || !taken_.insert(result).second) result += '_';
  return result;
}

MacroShield shieldFromMacros(const std::set<std::string>& identifiers) {
  MacroShield shield;
  for (const std::string& name : identifiers) {
    if (std::ranges::none_of(name, isUpper)) continue;
    shield.before += "#pragma push_macro(\"" + name + "\")\n#undef " + name + "\n";
    shield.after += "#pragma pop_macro(\"" + name + "\")\n";
  }
  if (shield.before.empty()) return shield;
  return {"\n/* A program may have macros with these names. */\n" + shield.before,
          "\n" + shield.after};
}

std::string blockComment(std::string_view text) {
  std::string comment = "/**\n";
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    std::string line = " * ";
    for (const char c : withoutDirectionMarks(text.substr(0, end))) {
      // Splits what would open or close a comment, or start a trigraph.
      const char before = line.back();
      if ((before == '*' && c == '/') || (before == '/' && c == '*') ||
          (before == '?' && c == '?')) {
        line += ' ';
      }
      line += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
    comment += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return comment + " */\n";
}

}  // namespace ndk::driver
