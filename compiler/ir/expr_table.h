#pragma once

#include <array>
#include <memory>
#include <vector>

#include "compiler/ir/expr.h"

namespace ndk::ir {

/// A value for every expression of one context, at first `T()`. A pass that visits a whole kernel
/// finds them in the cache, where it would not find the nodes of a hash table. Pages are made as
/// they are written, so that a pass over one stage does not pay for the expressions of all others.
template <class T>
class ExprTable {
 public:
  T operator[](Expr expr) const {
    const std::size_t page = expr.id() / kPageSize;
    return page < pages_.size() && pages_[page] ? (*pages_[page])[expr.id() % kPageSize] : T();
  }

  T set(Expr expr, T value) {
    const std::size_t page = expr.id() / kPageSize;
    if (page >= pages_.size()) pages_.resize(page + 1);
    if (!pages_[page]) pages_[page] = std::make_unique<Page>();
    (*pages_[page])[expr.id() % kPageSize] = value;
    return value;
  }

 private:
  static constexpr std::size_t kPageSize = 512;
  using Page = std::array<T, kPageSize>;

  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace ndk::ir
