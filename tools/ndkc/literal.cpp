#include "tools/ndkc/literal.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <stdexcept>

#include "compiler/support/text.h"

namespace ndk::cli {
namespace {

constexpr std::int64_t kNotYetKnown = -1;

bool accept(std::string_view& rest, char token) {
  rest = trimmed(rest);
  if (!rest.starts_with(token)) return false;
  rest.remove_prefix(1);
  return true;
}

[[noreturn]] void failRagged() {
  throw std::runtime_error("its lists differ in length or depth, so they make no array");
}

[[noreturn]] void failNumber(std::string_view text) {
  if (text.empty()) throw std::runtime_error("a number is missing");
  const bool spaced = text.find_first_of(" \t\r\n") != std::string_view::npos;
  throw std::runtime_error(
      fmt::format("`{}` is not a number{}", text, spaced ? "; put commas between elements" : ""));
}

/// Takes a real number off the start of `rest`, a part of the element `text`.
double takeReal(std::string_view& rest, std::string_view text) {
  const std::string digits(rest);
  char* end = nullptr;
  const double value = std::strtod(digits.c_str(), &end);
  if (end == digits.c_str()) failNumber(text);
  rest.remove_prefix(end - digits.c_str());
  return value;
}

/// For a number that is written as an integer. One past 64 bits is left to be a float.
std::optional<Wide> parseInteger(std::string_view text) {
  const bool negative = accept(text, '-');
  if (!negative) accept(text, '+');
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (hexadecimal) text.remove_prefix(2);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, hexadecimal ? 16 : 10);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return negative ? -Wide{value} : Wide{value};
}

Literal::Element parseNumber(std::string_view text) {
  using rt::Number;
  if (text.starts_with('(') && text.ends_with(')')) text = trimmed(text.substr(1, text.size() - 2));
  const auto element = [&](DType type, Number value) {
    return Literal::Element{std::string(text), type, value};
  };
  if (text == "true" || text == "True") return element(DType::Bool, Number::ofInteger(1));
  if (text == "false" || text == "False") return element(DType::Bool, Number::ofInteger(0));
  if (const auto value = parseInteger(text))
    return element(DType::Int64, Number::ofInteger(*value));

  std::string_view rest = text;
  const double first = takeReal(rest, text);
  if (rest.empty()) return element(DType::Float64, Number::ofReal(first));
  if (rest == "j") return element(DType::Complex128, Number::ofComplex(0, first));
  const bool negative = accept(rest, '-');
  if (!negative && !accept(rest, '+')) failNumber(text);
  const double second = takeReal(rest, text);
  if (rest != "j") failNumber(text);
  return element(DType::Complex128, Number::ofComplex(first, negative ? -second : second));
}

}  // namespace

Literal::Literal(std::string_view text) {
  parseElement(text, 0);
  if (!trimmed(text).empty()) {
    throw std::runtime_error(fmt::format("`{}` follows the value; a list is written as [1,2,3]",
                                         trimmed(text).substr(0, 20)));
  }
}

void Literal::parseElement(std::string_view& rest, std::size_t depth) {
  if (accept(rest, '[')) return parseList(rest, depth);
  const std::string_view text = rest.substr(0, rest.find_first_of(",[]"));
  rest.remove_prefix(text.size());
  elements_.push_back(parseNumber(trimmed(text)));
  if (depth != shape_.size()) failRagged();
}

void Literal::parseList(std::string_view& rest, std::size_t depth) {
  if (depth == kMaxRank) {
    throw std::runtime_error(fmt::format("it has more than {} dims, the limit", kMaxRank));
  }
  if (depth == shape_.size()) {
    // Only the first element at each depth may open a new dim.
    if (!elements_.empty() || (depth > 0 && shape_.back() != kNotYetKnown)) failRagged();
    shape_.push_back(kNotYetKnown);
  }
  std::int64_t count = 0;
  while (!accept(rest, ']')) {
    if (rest.empty()) throw std::runtime_error("a `]` is missing");
    parseElement(rest, depth + 1);
    ++count;
    if (!accept(rest, ',') && !rest.empty() && !rest.starts_with(']')) {
      throw std::runtime_error("a comma is missing between elements");
    }
  }
  if (shape_[depth] != kNotYetKnown && shape_[depth] != count) failRagged();
  shape_[depth] = count;
}

DType Literal::naturalType() const {
  if (elements_.empty()) return DType::Float64;
  return std::ranges::max(elements_, {}, &Element::type).type;
}

HostArray Literal::as(DType type) const {
  HostArray array(type, shape_);
  for (std::int64_t i = 0; i < array.size(); ++i) {
    const std::optional<Bits> bits = rt::convert(elements_[i].value, type);
    if (!bits) {
      throw std::runtime_error(fmt::format("{} does not fit {}", elements_[i].text, nameOf(type)));
    }
    array.set(i, *bits);
  }
  return array;
}

}  // namespace ndk::cli
