#pragma once

#include "compiler/sema/array_value.h"
#include "compiler/sema/context.h"

/// Making local arrays, named or not.
namespace ndk::sema {

enum class Start : std::uint8_t { Zeros, Undefined };

/// Brings a writable local into scope, or adds that to `hoisted`. `shape` is fixed for the call.
View newLocal(Context& cx, const syntax::Name& name, MaybeType type, std::vector<Expr> shape,
              Start start, ir::Block* hoisted = nullptr);

/// True if the host can tell `size` before the call starts.
bool isFixedSize(const Context& cx, Expr size);
/// A negative size gives an empty array.
Expr atLeastZero(Expr size);

/// The size that `dim` gives a local or a func's result, or null.
Expr lowerLocalDim(Context& cx, const Node& dim, std::string_view owner);

/// An undefined local with the shape of `value`; null, and an error, if no room is known for that.
View newLocalLike(Context& cx, const syntax::Name& name, MaybeType type, const ArrayValue& value,
                  ir::Block* hoisted = nullptr);

/// The type of the elements of `value`. It emits nothing.
MaybeType elementType(Context& cx, const ArrayValue& value);

/// `value`, computed now into a fresh local of `type`, or of its own type.
ArrayValue materialise(Context& cx, const ArrayValue& value, SourceRange range,
                       MaybeType type = {});
/// The same, unless it lies in memory already.
inline ArrayValue inMemory(Context& cx, const ArrayValue& value, SourceRange range) {
  return value.view ? value : materialise(cx, value, range);
}

}  // namespace ndk::sema
