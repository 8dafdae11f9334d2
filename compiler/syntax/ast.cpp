#include "compiler/syntax/ast.h"

#include <algorithm>
#include <array>

namespace ndk::syntax {
namespace {

constexpr auto kSpellings =
    std::to_array<std::string_view>({"",  ",",  "||", "&&", "|", "^", "&", "==", "!=", "<", "<=",
                                     ">", ">=", "<<", ">>", "+", "-", "*", "/",  "%",  "!", "~"});
static_assert(kSpellings.size() == static_cast<std::size_t>(Operator::Complement) + 1);

constexpr auto kReservedWords = std::to_array<std::string_view>(
    {"auto", "break", "case", "const", "constant", "continue", "default", "do", "else", "for",
     "func", "if", "kernel", "return", "switch", "void", "while"});

}  // namespace

Operator operatorSpelled(std::string_view spelling) {
  const auto* found = std::ranges::find(kSpellings, spelling);
  return found == kSpellings.end() ? Operator::None
                                   : static_cast<Operator>(found - kSpellings.begin());
}

std::optional<DType> builtinType(std::string_view spelling) {
  if (spelling == "int") return DType::Int32;
  if (spelling == "unsigned" || spelling == "unsigned int") return DType::UInt32;
  if (spelling == "float") return DType::Float32;
  if (spelling == "double") return DType::Float64;
  return dtypeNamed(spelling);
}

std::optional<VectorType> vectorType(std::string_view spelling) {
  constexpr std::pair<std::string_view, DType> kElements[] = {{"float", DType::Float32},
                                                              {"double", DType::Float64},
                                                              {"int", DType::Int32},
                                                              {"uint", DType::UInt32},
                                                              {"uchar", DType::UInt8}};
  if (spelling.empty() || spelling.back() < '2' || spelling.back() > '4') return std::nullopt;
  for (const auto& [name, element] : kElements) {
    if (name == spelling.substr(0, spelling.size() - 1))
      return VectorType{element, spelling.back() - '0'};
  }
  return std::nullopt;
}

bool isReservedWord(std::string_view word) {
  return std::ranges::binary_search(kReservedWords, word);
}

}  // namespace ndk::syntax
