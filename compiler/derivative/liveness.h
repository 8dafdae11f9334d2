#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

struct ById {
  bool operator()(ir::Expr a, ir::Expr b) const { return a.id() < b.id(); }
};
using Variables = std::set<ir::Expr, ById>;

/// What later code may read.
struct Live {
  Variables variables;
  std::set<ir::ArrayId> arrays;

  void use(ir::Expr expr);
  void add(const Live& other);
  /// True if `stmt`, or one inside it, changes any of these.
  bool isChangedBy(const ir::Stmt& stmt) const;
  bool operator==(const Live&) const = default;
};

/// Removes from `block` what does not lead to `live` or to an `Assert`, and makes `live` what is
/// live before it. A loop that changes nothing live goes too.
void slice(const Draft& draft, ir::Block& block, Live& live);

/// The linear variables and arrays from outside `block` that it changes.
Live linearEffectsOf(const Draft& draft, const ir::Block& block);

/// A copy of `block` without its linear statements.
ir::Block primalOf(const Draft& draft, ir::Block block);

}  // namespace ndk::derivative
