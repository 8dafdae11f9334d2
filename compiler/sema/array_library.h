#pragma once

#include <string_view>
#include <vector>

#include "compiler/sema/array_value.h"
#include "compiler/sema/context.h"

/// The built-in functions that take or give whole arrays.
namespace ndk::sema {

struct ArrayBuiltin {
  enum class Rank : std::uint8_t { Scalar, Vector, Matrix, OfLast, OfProduct };
  /// The arguments are known. Gives an unknown value, and reports why, if they do not fit.
  using Apply = ArrayValue (*)(Context& cx, const Node& call,
                               std::span<const ArrayValue> arguments);

  std::string_view name;
  std::size_t arity = 1;
  Rank rank = Rank::Scalar;  ///< Of the result.
  Apply apply = nullptr;     ///< Null for `swap`, which is a statement.
};

/// Null if there is none. `min` and `max` are those of one argument.
const ArrayBuiltin* findArrayBuiltin(std::string_view name);
std::vector<std::string_view> arrayBuiltinNames();

std::size_t rankOfResult(const Context& cx, const ArrayBuiltin& builtin, Nodes arguments);
ArrayValue callArrayBuiltin(Context& cx, const Node& call, const ArrayBuiltin& builtin);

/// Reports an `argument` of `call` whose rank is not from `least` to `most`.
bool hasRank(Context& cx, const Node& call, const ArrayValue& argument, std::size_t least,
             std::size_t most);

}  // namespace ndk::sema
