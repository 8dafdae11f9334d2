#include "compiler/lower/common/lower_indices.h"

#include <unordered_map>

#include "compiler/analysis/ranges.h"
#include "compiler/plan/finishing.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool divides(Op op) { return op >= Op::Div && op <= Op::Mod; }

class Narrower {
 public:
  Narrower(Workspace& work, const std::function<Expr(Expr)>& fromHost)
      : work_(work), fromHost_(fromHost), ranges_(work), narrows_(work.isGpu()) {}

  void visit(Stmt& stmt) {
    ranges_.learn(stmt);
    if (stmt.isAccess()) stmt.indices = {offsetOf(stmt)};
    const bool declaresIndex = (stmt.kind == StmtKind::For || stmt.kind == StmtKind::Let) &&
                               stmt.results[0].type() == Type::Int64 && fits(stmt.results[0]);
    if (declaresIndex && (stmt.kind == StmtKind::Let || neverWraps(stmt))) {
      for (Expr& operand : stmt.operands) operand = low(operand);
      const Expr narrow = work_.context.variable(stmt.results[0].name(), Type::Int32);
      same_[stmt.results[0]] = convert(narrow, Type::Int64);
      stmt.results[0] = narrow;
    } else {
      for (Expr& operand : stmt.operands) operand = same(operand);
    }
  }

 private:
  bool fits(Expr expr, Type type = Type::Int32) { return narrows_ && ranges_.of(expr).fits(type); }
  Expr lowUnsigned(Expr expr) { return convert(low(expr), Type::UInt32); }
  bool isNatural(Expr expr) { return ranges_.of(expr).low >= 0; }
  bool neverWraps(const Stmt& loop) {
    return loop.operands[2].is(1) || fits(loop.operands[1] + loop.operands[2]);
  }

  /// True if `expr` should come as an argument, rather than be computed by each thread.
  bool isHostValue(Expr expr) {
    if (expr.op() == Op::Size || expr.op() == Op::Scalar) return true;
    return expr.type() == Type::Int64 && divides(expr.op()) && ranges_.isExactOnHost(expr);
  }

  Expr offsetOf(const Stmt& access) {
    const Expr offset = work_.offsetOf(access.array, access.indices);
    if (!narrows_ || !hasNarrowSpan(access.array)) return same(offset);
    const SplitIndex parts = work_.algebra.split(offset);
    if (parts.constant < -kMostImmediateOffset || parts.constant > kMostImmediateOffset)
      return low(offset);
    return convert(low(parts.base), Type::Int64) + parts.constant;
  }

  /// True if the offset of every element fits `int32`, even with an immediate taken out of it.
  bool hasNarrowSpan(ArrayId id) {
    const auto [entry, isNew] = narrowSpans_.try_emplace(id);
    if (!isNew) return entry->second;
    Expr span = work_.integer(0);
    for (std::size_t dim = 0; dim < work_[id].shape.size(); ++dim) {
      const Expr stride = work_.layoutOf(id).strides[dim];
      span = span + max(stride, -stride) * (work_[id].shape[dim] - 1);
    }
    return entry->second =
               work_.assume.require(le(span, maxOf(Type::Int32) - kMostImmediateOffset));
  }

  /// An expression of the same type and value.
  Expr same(Expr expr) {
    if (const auto found = same_.find(expr); found != same_.end()) return found->second;
    Expr result;
    const bool compares =
        expr.op() >= Op::Eq && expr.op() <= Op::Le && expr[0].type() == Type::Int64;
    if (expr.type() == Type::Int64 && fits(expr)) {
      result = convert(low(expr), Type::Int64);
    } else if (compares && fits(expr[0]) && fits(expr[1])) {
      result = binary(expr.op(), low(expr[0]), low(expr[1]));
    } else if (compares && fits(expr[0], Type::UInt32) && fits(expr[1], Type::UInt32)) {
      result = binary(expr.op(), lowUnsigned(expr[0]), lowUnsigned(expr[1]));
    } else {
      result = unnarrowed(expr);
    }
    return same_[expr] = result;
  }

  /// As `same`, with the outermost operation left at its width.
  Expr unnarrowed(Expr expr) {
    if (isHostValue(expr)) return fromHost_(expr);
    std::vector<Expr> operands;
    for (const Expr operand : expr.operands()) operands.push_back(same(operand));
    return rebuild(expr, operands);
  }

  /// The low 32 bits of an `int64`.
  Expr low(Expr expr) {
    if (const auto found = low_.find(expr); found != low_.end()) return found->second;
    const Expr result = lowBits(expr);
    return low_[expr] = result;
  }

  Expr lowBits(Expr expr) {
    const Op op = expr.op();
    if (op == Op::Variable && same_.contains(expr)) return convert(same_[expr], Type::Int32);
    if (op == Op::Neg) return -low(expr[0]);
    if (op == Op::Select) return select(same(expr[0]), low(expr[1]), low(expr[2]));
    const bool ignoresHighBits =
        (op >= Op::Add && op <= Op::Mul) || (op >= Op::And && op <= Op::Xor);
    if (ignoresHighBits) return binary(op, low(expr[0]), low(expr[1]));
    const bool needsValues = divides(op) || op == Op::Min || op == Op::Max || op == Op::Remap;
    if (!needsValues || isHostValue(expr) || !fits(expr[0]) || !fits(expr[1])) {
      return convert(unnarrowed(expr), Type::Int32);
    }
    if (divides(op) && isNatural(expr[0]) && isNatural(expr[1])) {
      const Op plain = op == Op::Div || op == Op::FloorDiv ? Op::Div : Op::Rem;
      return convert(binary(plain, lowUnsigned(expr[0]), lowUnsigned(expr[1])), Type::Int32);
    }
    if (op == Op::Remap) return remap(expr.boundary(), low(expr[0]), low(expr[1]));
    return binary(op, low(expr[0]), low(expr[1]));
  }

  Workspace& work_;
  const std::function<Expr(Expr)>& fromHost_;
  Ranges ranges_;
  bool narrows_;
  ExprMap same_;
  ExprMap low_;
  std::unordered_map<ArrayId, bool> narrowSpans_;
};

}  // namespace

void lowerIndices(Workspace& work, Block& body, const std::function<Expr(Expr)>& fromHost) {
  Narrower narrower(work, fromHost);
  forEachStmt(body, [&](Stmt& stmt) { narrower.visit(stmt); });
}

}  // namespace ndk::middle
