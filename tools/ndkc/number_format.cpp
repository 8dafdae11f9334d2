#include "tools/ndkc/number_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace ndk::cli {
namespace {

constexpr std::size_t kArrayPrecision = 8;

/// A finite number's text, around its point.
struct Decimal {
  std::string whole;  ///< With the sign.
  std::string fraction;
  int exponent = 0;
};

Decimal split(std::string_view text) {
  const std::size_t e = std::min(text.find('e'), text.size());
  const std::size_t point = std::min(text.find('.'), e);
  Decimal decimal{std::string(text.substr(0, point))};
  if (point < e) decimal.fraction = text.substr(point + 1, e - point - 1);
  if (e < text.size()) decimal.exponent = std::stoi(std::string(text.substr(e + 1)));
  return decimal;
}

Decimal withoutTrailingZeros(Decimal decimal) {
  decimal.fraction.erase(decimal.fraction.find_last_not_of('0') + 1);
  return decimal;
}

/// The fewest digits that read back as the same value of `type`, one of them before the point.
Decimal shortest(double value, DType type) {
  // A whole bfloat16 is shown in full: 768 would otherwise read as 770.
  if (type == DType::BFloat16 && value == std::trunc(value)) type = DType::Float32;
  if (isHalf(type)) {
    for (int digits = 0;; ++digits) {
      const std::string text = fmt::format("{:.{}e}", value, digits);
      if (fromDouble(std::stod(text), type) == fromDouble(value, type)) return split(text);
    }
  }
  char text[32];
  const auto format = std::chars_format::scientific;
  const auto result = type == DType::Float32
                          ? std::to_chars(text, std::end(text), static_cast<float>(value), format)
                          : std::to_chars(text, std::end(text), value, format);
  return split({text, result.ptr});
}

Decimal positional(const Decimal& scientific) {
  const std::string sign = scientific.whole.substr(0, scientific.whole.size() - 1);
  std::string digits = scientific.whole.back() + scientific.fraction;
  if (scientific.exponent < 0) {
    return {sign + '0', std::string(-scientific.exponent - 1, '0') + digits};
  }
  const std::size_t point = scientific.exponent + 1;
  digits.resize(std::max(digits.size(), point), '0');
  return {sign + digits.substr(0, point), digits.substr(point)};
}

/// From here on, a number is shown with an exponent.
double positionalLimit(DType type, double forFloat64) {
  if (type == DType::Float64) return forFloat64;
  return type == DType::Float32 ? 1e6 : 1e3;
}

std::string formatNonFinite(double value, bool plus) {
  if (std::isinf(value) && value < 0) return "-inf";
  return std::string(plus ? "+" : "") + (std::isnan(value) ? "nan" : "inf");
}

struct ScalarStyle {
  bool plus = false;       ///< Writes the sign of a positive number.
  bool pointZero = false;  ///< Writes "1.0", not "1".
};

std::string formatFloat(double value, DType type, ScalarStyle style) {
  if (!std::isfinite(value)) return formatNonFinite(value, style.plus);
  const double magnitude = std::abs(value);
  const bool plain = value == 0 || (magnitude >= 1e-4 && magnitude < positionalLimit(type, 1e16));
  Decimal decimal = plain ? positional(shortest(value, type)) : shortest(value, type);
  if (plain && style.pointZero && decimal.fraction.empty()) decimal.fraction = "0";
  return fmt::format("{}{}{}{}{}", style.plus && !std::signbit(value) ? "+" : "", decimal.whole,
                     decimal.fraction.empty() ? "" : ".", decimal.fraction,
                     plain ? "" : fmt::format("e{:+03}", decimal.exponent));
}

/// The notation and widths that a set of floats shares.
class FloatColumn {
 public:
  FloatColumn(std::span<const double> values, DType type, bool plus)
      : type_(type), plus_(plus), scientific_(needsExponent(values, type)) {
    for (const double value : values) {
      if (!std::isfinite(value)) continue;
      const Decimal decimal = digitsOf(value);
      wholeWidth_ = std::max(wholeWidth_, signedWhole(decimal).size());
      fractionWidth_ = std::max(fractionWidth_, decimal.fraction.size());
      if (std::abs(decimal.exponent) >= 100) exponentWidth_ = 3;
    }
    for (const double value : values) {
      if (std::isfinite(value)) continue;
      const std::size_t needed = formatNonFinite(value, plus_).size();
      if (needed > width()) wholeWidth_ += needed - width();
    }
  }

  std::string format(double value) const {
    if (!std::isfinite(value)) return fmt::format("{:>{}}", formatNonFinite(value, plus_), width());
    Decimal decimal = digitsOf(value);
    if (scientific_ && decimal.fraction.size() < fractionWidth_) {
      decimal = split(fmt::format("{:.{}e}", value, fractionWidth_));
    }
    std::string text = fmt::format("{:>{}}.{:<{}}", signedWhole(decimal), wholeWidth_,
                                   decimal.fraction, fractionWidth_);
    if (scientific_) text += fmt::format("e{:+0{}}", decimal.exponent, exponentWidth_ + 1);
    return text;
  }

 private:
  static bool needsExponent(std::span<const double> values, DType type) {
    double least = HUGE_VAL;
    double greatest = 0;
    for (const double value : values) {
      if (!std::isfinite(value) || value == 0) continue;
      least = std::min(least, std::abs(value));
      greatest = std::max(greatest, std::abs(value));
    }
    const auto rounded = [&](double value) { return toDouble(fromDouble(value, type), type); };
    return greatest >= positionalLimit(type, 1e8) || least < rounded(1e-4) ||
           rounded(greatest / least) > 1000;
  }

  Decimal digitsOf(double value) const {
    Decimal decimal = scientific_ ? shortest(value, type_) : positional(shortest(value, type_));
    if (decimal.fraction.size() <= kArrayPrecision) return decimal;
    return withoutTrailingZeros(split(scientific_
                                          ? fmt::format("{:.{}e}", value, kArrayPrecision)
                                          : fmt::format("{:.{}f}", value, kArrayPrecision)));
  }

  std::string signedWhole(const Decimal& decimal) const {
    return plus_ && !decimal.whole.starts_with('-') ? '+' + decimal.whole : decimal.whole;
  }

  std::size_t width() const {
    return wholeWidth_ + 1 + fractionWidth_ + (scientific_ ? 2 + exponentWidth_ : 0);
  }

  DType type_;
  bool plus_;
  bool scientific_;
  std::size_t wholeWidth_ = 0;
  std::size_t fractionWidth_ = 0;
  std::size_t exponentWidth_ = 2;
};

std::vector<std::string> formatParts(std::span<const Bits> values, DType type, bool imaginary) {
  std::vector<double> parts;
  for (const Bits value : values) {
    parts.push_back(toDouble({imaginary ? value.imag : value.real}, type));
  }
  const FloatColumn column(parts, type, imaginary);
  std::vector<std::string> texts;
  for (const double part : parts) texts.push_back(column.format(part));
  return texts;
}

}  // namespace

std::string formatScalar(Bits value, DType type) {
  if (type == DType::Bool) return value.real != 0 ? "True" : "False";
  if (isSigned(type)) return std::to_string(static_cast<std::int64_t>(value.real));
  if (isUnsigned(type)) return std::to_string(value.real);
  const DType part = partOf(type);
  const double real = toDouble({value.real}, part);
  if (!isComplex(type)) return formatFloat(real, type, {.pointZero = true});
  const double imag = toDouble({value.imag}, part);
  if (value.real == 0) return formatFloat(imag, part, {}) + 'j';
  return fmt::format("({}{}j)", formatFloat(real, part, {}),
                     formatFloat(imag, part, {.plus = true}));
}

std::vector<std::string> formatElements(std::span<const Bits> values, DType type) {
  if (isFloat(type)) return formatParts(values, type, false);
  if (isComplex(type)) {
    std::vector<std::string> texts = formatParts(values, partOf(type), false);
    std::vector<std::string> imaginary = formatParts(values, partOf(type), true);
    for (std::size_t i = 0; i < texts.size(); ++i) {
      texts[i] += imaginary[i].insert(imaginary[i].find_last_not_of(' ') + 1, "j");
    }
    return texts;
  }
  std::vector<std::string> texts;
  std::size_t width = type == DType::Bool ? std::string_view("False").size() : 0;
  for (const Bits value : values) {
    width = std::max(width, texts.emplace_back(formatScalar(value, type)).size());
  }
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

}  // namespace ndk::cli
