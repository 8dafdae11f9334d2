#include "compiler/syntax/literals.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <system_error>

#include "compiler/syntax/scanner.h"
#include "runtime/support/types.h"

namespace ndk::syntax {
namespace {

class NumberReader {
 public:
  NumberReader(const Name& token, Diagnostics& diagnostics)
      : token_(token), diagnostics_(diagnostics), lowered_(token.text) {
    for (char& c : lowered_) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    rest_ = lowered_;
  }

  Number read() {
    const int base = take("0x") ? 16 : take("0b") ? 2 : 10;
    const bool isFloat = rest_.find_first_of(base == 16 ? ".p" : ".ej") != rest_.npos;
    return isFloat && base != 2 ? readFloat(base) : readInteger(base);
  }

 private:
  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  template <class T, class Format>
  std::errc takeDigits(T& value, Format format) {
    const auto [end, error] =
        std::from_chars(rest_.data(), rest_.data() + rest_.size(), value, format);
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return error;
  }

  Number refuse(std::string_view problem, std::string hint = "") {
    Diagnostic& error = diagnostics_.error("invalid-literal", token_.range,
                                           fmt::format("`{:.40}` {}", token_.text, problem));
    if (!hint.empty()) error.hint(std::move(hint));
    return {};
  }

  Number readInteger(int base) {
    const bool leadingZero = base == 10 && rest_.size() > 1 && rest_[0] == '0' && isDigit(rest_[1]);
    if (leadingZero) {
      return refuse("has a leading zero, which C would read as octal",
                    "remove the zero, or write the number in hexadecimal with `0x`");
    }
    Number number;
    const std::errc error = takeDigits(number.integer, base);
    if (error == std::errc::result_out_of_range) return refuse("does not fit in 64 bits");
    if (rest_ == "f") return refuse("is not a valid number", "a float needs a point, as in `1.0f`");
    bool isUnsignedLiteral = take("u");
    const bool isLong = take("ll") || take("l");
    isUnsignedLiteral = isUnsignedLiteral || take("u");
    if (error != std::errc{} || !rest_.empty()) return refuse("is not a valid number");

    for (const DType type : {DType::Int32, DType::UInt32, DType::Int64}) {
      const bool signFits = isSigned(type) ? !isUnsignedLiteral : isUnsignedLiteral || base != 10;
      number.type = type;
      if (signFits && (!isLong || type == DType::Int64) && number.integer <= maxOf(type)) {
        return number;
      }
    }
    number.type = DType::UInt64;
    return number;
  }

  Number readFloat(int base) {
    if (base == 16 && rest_.find('p') == rest_.npos) {
      return refuse("is not a valid number", "a hexadecimal float needs an exponent: `0x1.8p0`");
    }
    const auto format = base == 16 ? std::chars_format::hex : std::chars_format::general;
    const std::string_view digits = rest_;
    Number number;
    std::errc error = takeDigits(number.real, format);
    bool isImaginary = take("j");
    number.isWeak = !take("f");
    isImaginary = isImaginary || take("j");
    if (error == std::errc::invalid_argument || !rest_.empty()) {
      return refuse("is not a valid number", rest_ == "i" ? "an imaginary number ends in `j`" : "");
    }
    if (!number.isWeak) {
      // Read again, since rounding to float64 first could round twice.
      float narrow = 0;
      rest_ = digits;
      error = takeDigits(narrow, format);
      number.real = narrow;
    }
    const DType complex = number.isWeak ? DType::Complex128 : DType::Complex64;
    if (error != std::errc{}) {
      return refuse(fmt::format("is outside the range of {}", nameOf(partOf(complex))));
    }
    number.type = isImaginary ? complex : partOf(complex);
    return number;
  }

  const Name& token_;
  Diagnostics& diagnostics_;
  std::string lowered_;
  std::string_view rest_;
};

/// Takes what follows a backslash off `text`.
std::optional<char> takeEscape(std::string_view& text) {
  constexpr std::string_view kLetters = "abfnrtv\\'\"?";
  constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"?";
  if (const std::size_t letter = kLetters.find(text[0]); letter != kLetters.npos) {
    text.remove_prefix(1);
    return kMeanings[letter];
  }
  const bool isHex = text[0] == 'x';
  const std::string_view digits = isHex ? text.substr(1, 2) : text.substr(0, 3);
  unsigned char code = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), code, isHex ? 16 : 8);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return static_cast<char>(code);
}

}  // namespace

Number readNumber(const Name& token, Diagnostics& diagnostics) {
  if (token.text[0] != '\'') return NumberReader(token, diagnostics).read();
  const std::string text = readString(token, diagnostics);
  if (text.size() == 1) return {.integer = static_cast<unsigned char>(text[0])};
  diagnostics.error("invalid-literal", token.range, "single quotes hold exactly one character")
      .hint("a string takes double quotes");
  return {};
}

std::string readString(const Name& token, Diagnostics& diagnostics) {
  std::string text;
  std::string_view rest = token.text.substr(1, token.text.size() - 2);
  while (!rest.empty()) {
    const auto at = token.range.begin + static_cast<std::uint32_t>(rest.data() - token.text.data());
    const char first = rest[0];
    rest.remove_prefix(1);
    const std::optional<char> character = first == '\\' ? takeEscape(rest) : first;
    if (!character) {
      diagnostics.error("invalid-literal", {at, at + 2}, "unknown escape sequence")
          .hint("write `\\\\` for a backslash");
      return "?";
    }
    text += *character;
  }
  return text;
}

}  // namespace ndk::syntax
