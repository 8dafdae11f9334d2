#pragma once

#include "compiler/sema/context.h"

/// What an expression stands for, as far as names tell, before anything is lowered.
namespace ndk::sema {

struct ArrayBuiltin;
struct Builtin;

/// What the name in a call means. At most one is set; none, if a declaration hides them all.
struct Callee {
  const syntax::Func* func = nullptr;
  const Builtin* builtin = nullptr;
  const syntax::Kernel* kernel = nullptr;
  const ArrayBuiltin* arrayBuiltin = nullptr;
  bool isType = false;
};
Callee calleeOf(const Context& cx, const Node& call);

/// The number of dims of the value of `node`: 0 for a scalar, and for much that is in error.
std::size_t rankOf(const Context& cx, const Node& node);

}  // namespace ndk::sema
