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
    Limit,
    Assert,
    Printf,
  };
  /// The arguments are not null. Gives null, and reports why, if their types do not fit.
  using Apply = Value (*)(const Builtin& self, std::span<const Value> arguments,
                          const Operation& at);

  std::string_view name;
  std::size_t arity = 1;  ///< The least, for `printf` and where `optional` is not 0.
  Apply apply = nullptr;  ///< For `Pure`.
  ir::MathFunction function = ir::MathFunction::Abs;
  Form form = Form::Pure;
  ir::Combine combine = ir::Combine::Add;
  std::size_t optional = 0;  ///< How many more arguments it may have.
  /// Whether a type in angle brackets follows its name, which `apply` finds in its `Operation`.
  enum class Typed : std::uint8_t { Never, Optionally, Always } typed = Typed::Never;
};

/// Knows C's names too, such as `sqrtf`. Null if there is none.
const Builtin* findBuiltin(std::string_view name);

/// True if a call of `name` means the built-in even in a file that has a kernel of that name. That
/// holds of the oldest ones alone, so that a new one changes the meaning of no source.
bool hidesKernels(std::string_view name);

/// The results of a `Split` function: its own, which is null for `sincos`, then those it stores.
std::vector<Value> split(const Builtin& builtin, Value x, const Operation& at);

Value limitOf(const Builtin& builtin, Type type, ir::Context& context, const Operation& at);

/// The value of `pi`, `true` and their like, or null.
Value namedLiteral(std::string_view name, ir::Context& context);

std::vector<std::string_view> builtinNames();

}  // namespace ndk::sema
