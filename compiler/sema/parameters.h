#pragma once

#include <span>

#include "compiler/sema/context.h"

namespace ndk::sema {

/// What a parameter is given. The parameter's form says which member counts.
struct Argument {
  const Node* source = nullptr;  ///< Null while the func is checked without a caller.
  Value value;
  int axis = -1;
  Place place;
  std::shared_ptr<const ArrayView> array;

  /// The type, unless it is passed by value and so can be converted.
  MaybeType exactType() const { return array ? array->type : place ? place.type() : MaybeType(); }
};

/// Declares the generics, parameters and dummies of `func` in the innermost scope, which must be
/// new, and checks their types and shapes. Gives the type of the result, if there is a known one.
MaybeType bindParameters(Context& cx, const syntax::Func& func, std::span<const MaybeType> generics,
                         std::span<const Argument> arguments);

}  // namespace ndk::sema
