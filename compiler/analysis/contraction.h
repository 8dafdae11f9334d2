#pragma once

#include <cstdint>
#include <vector>

#include "compiler/analysis/traffic.h"

/// How accesses relate to two axes at once, as they do in matrix products and transposes.
namespace ndk::middle {

/// Which of two axes the indices of an access mention.
enum class IndexedBy : std::uint8_t { Neither, First, Second, Both };

struct LoopAccess {
  Access access;
  IndexedBy axes = IndexedBy::Neither;
};

bool isIndexedBy(const Access& access, ir::Expr variable);

/// Every access in `loop`, in order, with the axes that index it. In `c(i,j) += a(i,k) * b(k,j)`,
/// `a` has the first of `i` and `j`, so that all the items along `j` share it; `b` has the second.
std::vector<LoopAccess> classifyAccesses(const Traffic& traffic, const ir::Stmt& loop,
                                         ir::Expr first, ir::Expr second);

/// The loads that every iteration of `loop` makes, and that change with it and with just one of the
/// axes `a` and `b`; none unless both axes have some.
std::vector<Access> factorsOf(Traffic& traffic, const ir::Stmt& loop, ir::Expr a, ir::Expr b);

/// True if `access` is contiguous along `other`, and takes long or irregular strides along
/// `innermost`. Each is an axis or an induction variable.
bool isTransposed(Traffic& traffic, const Access& access, ir::Expr other, ir::Expr innermost);

}  // namespace ndk::middle
