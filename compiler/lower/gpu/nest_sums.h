#pragma once

#include <set>
#include <vector>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// The sums that each thread of a block keeps for itself while they share a nest.
class NestSums {
 public:
  /// Redirects into variables the accumulations of `nest` into `arrays`, whose elements are fixed.
  NestSums(Workspace& work, ir::Block& nest, const std::set<ir::ArrayId>& arrays);

  /// Appends the code with which all the threads gather their sums, in a fixed order. Gives that
  /// with which the first then updates the elements.
  ir::Block combine(Workspace& work, ir::Expr thread, int threads, ir::Block& out) const;

  ir::Block start;  ///< Declares the variables.

 private:
  struct Sum {
    ir::Stmt update;  ///< One of those that it stands for.
    ir::Expr value;
    /// If set: whether any was made. Otherwise the element may not exist, or be another item's.
    ir::Expr isUsed;
  };

  const Sum& sumFor(Workspace& work, const ir::Stmt& update);

  std::vector<Sum> sums_;
};

}  // namespace ndk::middle
