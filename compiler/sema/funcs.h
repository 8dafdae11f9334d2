#pragma once

#include <functional>
#include <vector>

#include "compiler/sema/parameters.h"

namespace ndk::sema {

/// Inlines the call `node`. Until the unit allows that, it only checks the arguments, records the
/// call, and gives an undecided value.
Value callFunc(Context& cx, const Node& node, const syntax::Func& func, Use use);

/// The same for a call whose value is an array: `func` returns one, or is applied to each element.
ArrayValue callFuncOnArrays(Context& cx, const Node& node, const syntax::Func& func);

/// What a call of a func has settled, once its parameters are in scope.
struct FuncInstance {
  const syntax::Func& func;
  std::span<const MaybeType> generics;
  MaybeType resultType;
  View resultArray;  ///< A new local, if the func returns an array.
};

/// Binds the parameters of `func` in a scope of their own, and gives the scalar that `lower` then
/// gives, or the array. It calls `lower` only if the unit inlines and no error has been reported
/// since there were `errors`.
std::pair<Value, View> enterFunc(Context& cx, const Node& node, const syntax::Func& func,
                                 std::span<const Argument> given, std::size_t errors,
                                 const std::function<Value(const FuncInstance&)>& lower);

/// What `node` gives `parameter`, of a func or a kernel. One that is written takes a reference.
Argument lowerArgument(Context& cx, const Node& node, const syntax::Variable& parameter);

/// Checks `func` for any caller, and gives the calls that it makes.
std::vector<CallSite> checkFunc(Unit& unit, const syntax::Func& func);

}  // namespace ndk::sema
