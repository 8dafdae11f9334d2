#include "compiler/ir/cost.h"

#include <algorithm>

#include "compiler/ir/traverse.h"

namespace ndk::ir {
namespace {

Cost ownCost(Expr node) {
  if (node.op() == Op::Div) return isFloat(node.type()) ? Cost::Iterated : Cost::Exact;
  if (node.op() != Op::Math) return Cost::Plain;
  if (node.function() <= MathFunction::Rint) return Cost::Exact;
  return node.function() <= MathFunction::Rsqrt ? Cost::Iterated : Cost::Library;
}

}  // namespace

Cost costOf(Expr expr) {
  Cost most = Cost::Plain;
  ExprSet seen;
  forEachNode(expr, seen, [&](Expr node) { most = std::max(most, ownCost(node)); });
  return most;
}

}  // namespace ndk::ir
