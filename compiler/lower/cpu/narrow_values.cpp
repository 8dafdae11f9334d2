#include "compiler/lower/cpu/narrow_values.h"

#include <functional>
#include <map>
#include <optional>

#include "compiler/analysis/ranges.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isNarrow(Type type) { return isInteger(type) && sizeOf(type) <= 2; }

class ValueNarrower {
 public:
  explicit ValueNarrower(Workspace& work) : ranges_(work) {}

  /// An equal expression. The operands of `node` have been narrowed already.
  Expr operator()(Expr node) {
    if (node.operands().empty() || node[0].type() != Type::Int32) return node;
    if (node.op() == Op::Convert && isNarrow(node.type())) return wrapped(node[0], node.type());
    if (node.op() < Op::Eq || node.op() > Op::Le) return node;
    const std::optional<Type> type = commonType(node[0], node[1]);
    return type ? binary(node.op(), wrapped(node[0], *type), wrapped(node[1], *type)) : node;
  }

 private:
  /// The narrowest type that has every value of both.
  std::optional<Type> commonType(Expr a, Expr b) {
    // The range of a size would cost a guard.
    const auto isWide = [](Expr node) { return node.type() == Type::Int64; };
    if (anyNode(a, isWide) || anyNode(b, isWide)) return std::nullopt;
    for (const Type type : {Type::UInt8, Type::Int8, Type::Int16, Type::UInt16}) {
      if (ranges_.of(a).fits(type) && ranges_.of(b).fits(type)) return type;
    }
    return std::nullopt;
  }

  /// `convert(expr, type)`, with the conversion pushed towards the leaves.
  Expr wrapped(Expr expr, Type type) {
    ExprMap& done = wrapped_[type];
    if (const auto found = done.find(expr); found != done.end()) return found->second;
    const Expr result = push(expr, type);
    return done[expr] = result;
  }

  Expr push(Expr expr, Type type) {
    const Op op = expr.op();
    if (op == Op::Neg || op == Op::Not) return unary(op, wrapped(expr[0], type));
    if (op == Op::Select) return select(expr[0], wrapped(expr[1], type), wrapped(expr[2], type));
    const auto in = [&](Type own) {
      return convert(binary(op, wrapped(expr[0], own), wrapped(expr[1], own)), type);
    };
    if ((op >= Op::Add && op <= Op::Mul) || (op >= Op::And && op <= Op::Xor)) return in(type);
    // Unlike those above, these depend on the high bits of their operands.
    const bool needsValues = (op >= Op::Div && op <= Op::Max) || op == Op::Shr;
    const std::optional<Type> own = needsValues ? commonType(expr[0], expr[1]) : std::nullopt;
    return own && ranges_.of(expr).fits(*own) ? in(*own) : convert(expr, type);
  }

  Ranges ranges_;
  std::map<Type, ExprMap> wrapped_;
};

}  // namespace

void narrowValues(Workspace& work, Stage& stage) {
  const auto movesNarrowData = [&](const Stmt& stmt) {
    return stmt.isAccess() && isNarrow(work[stmt.array].type);
  };
  if (!anyStmt(stage.body, movesNarrowData)) return;
  ValueNarrower narrower(work);
  Rewriter rewrite(std::ref(narrower));
  forEachStmt(stage.body, [&](Stmt& stmt) {
    for (Expr& operand : stmt.operands) operand = rewrite(operand);
  });
}

}  // namespace ndk::middle
