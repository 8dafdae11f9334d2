#include "compiler/transform/widen_indices.h"

#include "compiler/analysis/ranges.h"

namespace ndk::middle {
namespace {

using namespace ir;

class Widener {
 public:
  explicit Widener(Ranges& ranges) : ranges_(ranges) {}

  /// `convert(expr, Int64)`, with the conversion pushed towards the leaves.
  Expr operator()(Expr expr) {
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    const Expr result = widen(expr);
    return done_[expr] = result;
  }

 private:
  Expr widen(Expr expr) {
    const Op op = expr.op();
    const bool isArithmetic = op >= Op::Add && op <= Op::Max;
    const bool fromInteger = op == Op::Convert && isInteger(expr[0].type());
    const bool keepsValue = (isArithmetic || fromInteger) &&
                            ((isArithmetic && expr.type() == Type::Int64) ||
                             (expr.type() != Type::UInt64 && expr[0].type() != Type::UInt64 &&
                              ranges_.unwrapped(expr).fits(expr.type())));
    if (!keepsValue) return convert(expr, Type::Int64);
    return fromInteger ? (*this)(expr[0]) : binary(op, (*this)(expr[0]), (*this)(expr[1]));
  }

  Ranges& ranges_;
  ExprMap done_;
};

}  // namespace

void widenIndices(Workspace& work, Stage& stage) {
  Ranges ranges(work);
  Widener widen(ranges);
  for (const Dimension& axis : stage.axes) ranges.learn(axis);
  forEachStmt(stage.body, [&](Stmt& stmt) {
    if (stmt.kind == StmtKind::For) {
      for (Expr& bound : stmt.operands) bound = widen(bound);
    }
    ranges.learn(stmt);
    for (Expr& index : stmt.indices) index = widen(index);
  });
}

}  // namespace ndk::middle
