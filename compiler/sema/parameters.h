#pragma once

#include <span>

#include "compiler/sema/array_value.h"
#include "compiler/sema/context.h"

namespace ndk::sema {

/// What a parameter is given. The parameter's form says which member counts.
struct Argument {
  const Node* source = nullptr;  ///< Null while the func is checked without a caller.
  Value value;
  int axis = -1;
  Place place;
  View array;
  ArrayValue elements;        ///< An array that is not in memory yet.
  std::string_view function;  ///< As in `Symbol`.

  std::span<const Expr> shape() const { return array ? array->shape : elements.shape; }
  /// The type, unless it is passed by value and so can be converted.
  MaybeType exactType() const { return array ? array->type : place ? place.type() : MaybeType(); }
};

/// A dim of a parameter, and the size that it is given, which is null if that is unknown.
struct GivenDim {
  const Node* dim = nullptr;
  Expr actual;
  const syntax::Variable* parameter = nullptr;
  const Node* argument = nullptr;  ///< Null while a func is checked without a caller.
};

/// Declares the dummies that `dims` bind, and has the other sizes checked. A kernel's are checked
/// before the call starts, where the sizes tell.
void bindDims(Context& cx, std::string_view callee, bool isKernel, std::vector<GivenDim> dims);

/// The type of each generic of the callee: as `call` gives it, or as its arguments imply.
std::vector<MaybeType> deduceGenerics(Context& cx, const Node& call,
                                      std::span<const syntax::Name> generics,
                                      std::span<const syntax::Variable> parameters,
                                      std::span<const Argument> arguments);
void declareGenerics(Context& cx, std::span<const syntax::Name> names,
                     std::span<const MaybeType> types);

/// The symbol for `parameter`, which can be written if it is a reference. Checks the type.
Symbol bindParameter(Context& cx, const syntax::Variable& parameter, const Argument& argument);

/// Declares the generics, parameters and dummies of `func` in the innermost scope, which must be
/// new, and checks their types and shapes. Gives the type of the result, if there is a known one.
MaybeType bindParameters(Context& cx, const syntax::Func& func, std::span<const MaybeType> generics,
                         std::span<const Argument> arguments);

}  // namespace ndk::sema
