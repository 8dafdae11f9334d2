#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "compiler/ir/stmt.h"
#include "compiler/sema/reporter.h"
#include "compiler/sema/value.h"

/// The built-in functions and literals.
namespace ndk::sema {

struct Builtin {
  enum class Form : std::uint8_t {
    Pure,
    Split,  ///< Stores further results through all its arguments but the first.
    Atomic,
    Bitcast,
    Assert,
    Printf,
  };
  /// The arguments are not null. Gives null, and reports why, if their types do not fit.
  using Apply = Value (*)(const Builtin& self, std::span<const Value> arguments,
                          const Operation& at);

  std::string_view name;
  std::size_t arity = 1;  ///< The least, for `printf`.
  Apply apply = nullptr;  ///< For `Pure`.
  ir::MathFunction function = ir::MathFunction::Abs;
  Form form = Form::Pure;
  ir::Combine combine = ir::Combine::Add;
};

/// Knows C's names too, such as `sqrtf`. Null if there is none.
const Builtin* findBuiltin(std::string_view name);

/// The results of a `Split` function: its own, which is null for `sincos`, then those it stores.
std::vector<Value> split(const Builtin& builtin, Value x, const Operation& at);

/// The value of `pi`, `true` and their like, or null.
Value namedLiteral(std::string_view name, ir::Context& context);

std::vector<std::string_view> builtinNames();

}  // namespace ndk::sema
