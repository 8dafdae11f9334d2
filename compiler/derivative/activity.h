#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// The variables and arrays whose values may change smoothly with the chosen inputs, and may
/// change the chosen outputs so. An integer is among them if it holds the bits of such a float.
class Activity {
 public:
  explicit Activity(const Draft& draft);

  bool isActive(ir::Expr expr);
  bool isActive(ir::ArrayId array) const { return arrays_.contains(array); }

 private:
  void markUseful(const ir::Stmt& stmt);
  void markUseful(ir::Expr node);
  bool visit(const ir::Stmt& stmt);
  bool flowsInto(ir::Expr node);

  const ir::Kernel& kernel_;
  ir::ExprSet active_;
  ir::ExprSet inactive_;  ///< As far as is known yet.
  std::set<ir::ArrayId> arrays_;
  // What reaches an output, whether or not an input reaches it.
  ir::ExprSet useful_;
  std::set<ir::ArrayId> usefulArrays_;
};

}  // namespace ndk::derivative
