#pragma once

#include <vector>

#include "compiler/ir/expr.h"

namespace ndk::ir {

/// A value for every expression of one context, at first `T()`. A pass that visits a whole kernel
/// finds them in the cache, where it would not find the nodes of a hash table.
template <class T>
class ExprTable {
 public:
  T operator[](Expr expr) const { return expr.id() < values_.size() ? values_[expr.id()] : T(); }

  T set(Expr expr, T value) {
    if (expr.id() >= values_.size()) values_.resize(expr.id() + std::size_t{1});
    values_[expr.id()] = value;
    return value;
  }

 private:
  std::vector<T> values_;
};

}  // namespace ndk::ir
