#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// The variables and arrays whose values may change smoothly with the chosen inputs. An integer is
/// among them if it holds the bits of such a float.
class Activity {
 public:
  explicit Activity(const Draft& draft);

  bool isActive(ir::Expr expr);
  bool isActive(ir::ArrayId array) const { return arrays_.contains(array); }

 private:
  bool visit(const ir::Stmt& stmt);
  bool flowsInto(ir::Expr node);

  const ir::Kernel& kernel_;
  ir::ExprSet active_;
  ir::ExprSet inactive_;  ///< As far as is known yet.
  std::set<ir::ArrayId> arrays_;
};

}  // namespace ndk::derivative
