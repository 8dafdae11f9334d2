#pragma once

#include "compiler/sema/funcs.h"

/// Funcs marked `@reduction`. A call of one stays an operation of its own, so that it can be
/// regrouped, and so that no proof rests on its being associative.
namespace ndk::sema {

/// That is the only attribute which a func may have.
inline bool isReduction(const syntax::Func& func) { return !func.attributes.empty(); }

/// Reports any other attribute, and a `@reduction` that has not the form of an operator.
void checkFuncAttributes(Context& cx, const FuncInstance& instance);

/// Takes the place of the func's body.
Value applyReduction(Context& cx, const FuncInstance& instance);

/// Lowers `node` as an accumulation if it is `a = f(a, e)` or `a = f(e, a)`, where `f` is a
/// reduction and other items may have the same `a`. `target` is that scalar, or that array.
bool accumulateByReduction(Context& cx, const Node& node, const Place& target);
bool accumulateByReduction(Context& cx, const Node& node, const View& target);

}  // namespace ndk::sema
