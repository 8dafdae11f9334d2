#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// Where the adjoints of a linearised kernel are 0.
struct Zeros {
  explicit Zeros(const Draft& draft);

  bool isMasked(const ir::Stmt& linear) const;

  /// The stores that overwrite no tangent, so that their adjoint need not be cleared.
  std::set<ir::SiteId> firstStores;
  /// A *masked* adjoint is 0 where a branch was not taken, and must then stay 0 even if it is
  /// multiplied by infinity or NaN.
  ir::ExprSet maskedVariables;
  std::set<ir::ArrayId> maskedArrays;
};

/// What `assignment` adds to its target, if that is all that it does; or null.
ir::Expr incrementOf(const ir::Stmt& assignment);

}  // namespace ndk::derivative
