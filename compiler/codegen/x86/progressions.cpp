#include "compiler/codegen/x86/progressions.h"

#include <cstdlib>

namespace ndk::codegen {

using ir::Expr;
using ir::Op;
using Result = Progressions::Result;

namespace {

/// Keeps the distance from the first lane to the last far inside an `int32`.
constexpr std::int64_t kSteepest = 1 << 16;
constexpr int kDeepest = 200;

}  // namespace

Result Progressions::operator()(Expr expr) {
  found_.clear();
  return expr.depth() <= kDeepest ? find(expr) : std::nullopt;
}

Result Progressions::find(Expr expr) {
  if (!isInteger(expr.type()) || bitsOf(expr.type()) < 32) return std::nullopt;
  if (!simd_.varies(expr)) return Progression{values_(expr)};
  if (const auto known = found_.find(expr); known != found_.end()) return known->second;
  Result result = derive(expr);
  if (result && std::abs(result->stride) > kSteepest) result.reset();
  return found_[expr] = result;
}

Result Progressions::derive(Expr expr) {
  switch (expr.op()) {
    case Op::Variable: return variables_[expr];
    case Op::Neg: {
      const Result x = find(expr[0]);
      return x ? Progression{b_.CreateNeg(x->first), -x->stride, x->condition} : x;
    }
    case Op::Add:
    case Op::Sub: return sum(expr);
    case Op::Mul: return product(expr);
    case Op::Convert: return conversion(expr);
    case Op::Select: return selection(expr);
    case Op::Min:
    case Op::Max:
    case Op::Remap: return clamp(expr);
    case Op::Div:
    case Op::Rem:
    case Op::FloorDiv:
    case Op::Mod: return division(expr);
    default: return std::nullopt;
  }
}

Result Progressions::sum(Expr expr) {
  const Result x = find(expr[0]);
  const Result y = find(expr[1]);
  if (!x || !y) return std::nullopt;
  return Progression{b_.binary(expr.op(), expr.type(), x->first, y->first),
                     expr.op() == Op::Add ? x->stride + y->stride : x->stride - y->stride,
                     both(x->condition, y->condition)};
}

Result Progressions::product(Expr expr) {
  const Result x = find(expr[0]);
  const Result y = find(expr[1]);
  if (!x || !y) return std::nullopt;
  if (x->stride != 0 && y->stride != 0) return std::nullopt;
  Progression result{b_.CreateMul(x->first, y->first), x->stride + y->stride,
                     both(x->condition, y->condition)};
  if (result.stride == 0) return result;
  if (const auto factor = expr[x->stride != 0 ? 1 : 0].integer()) {
    if (*factor < -kSteepest || *factor > kSteepest) return std::nullopt;
    result.stride *= *factor;
  } else {
    // A stride that only the call knows is most often 1.
    Value* stride = (x->stride != 0 ? y : x)->first;
    result.condition =
        both(result.condition, b_.CreateICmpEQ(stride, Builder::integerLike(stride, 1)));
  }
  return result;
}

Result Progressions::conversion(Expr expr) {
  Result x = find(expr[0]);
  if (!x) return x;
  const Type from = expr[0].type();
  if (bitsOf(expr.type()) > bitsOf(from))
    x = within(*x, isSigned(from) ? nullptr : Builder::integerLike(x->first, 0), nullptr);
  x->first = emitConvert(b_, x->first, from, expr.type());
  return x;
}

Result Progressions::selection(Expr expr) {
  const Result x = find(expr[1]);
  const Result y = find(expr[2]);
  if (!simd_.varies(expr[0]) && x && y && x->stride == y->stride) {
    return Progression{b_.CreateSelect(values_(expr[0]), x->first, y->first), x->stride,
                       both(x->condition, y->condition)};
  }
  const bool takesFirst = x && x->stride != 0;
  Result taken = takesFirst ? x : y;
  if (!taken || taken->stride == 0) return std::nullopt;
  Value* condition = values_(expr[0]);
  Value* strays = b_.anyLane(takesFirst ? b_.CreateNot(condition) : condition);
  taken->condition = both(taken->condition, b_.CreateNot(strays));
  return taken;
}

Result Progressions::clamp(Expr expr) {
  const int moving = expr.op() == Op::Remap || simd_.varies(expr[0]) ? 0 : 1;
  const Result x = find(expr[moving]);
  if (!x || simd_.varies(expr[1 - moving]) || !isSigned(expr.type())) return std::nullopt;
  Value* limit = values_(expr[1 - moving]);
  if (x->stride == 0) {
    const ir::Operation operation{expr.op(), expr.type(), expr.type(), expr.tag()};
    return Progression{b_.apply(operation, {x->first, limit}), 0, x->condition};
  }
  if (expr.op() == Op::Min) return within(*x, nullptr, limit);
  if (expr.op() == Op::Max) return within(*x, limit, nullptr);
  Value* zero = Builder::integerLike(limit, 0);
  Value* extent = b_.binary(Op::Max, expr.type(), limit, zero);
  return within(*x, zero, b_.CreateSub(extent, Builder::integerLike(limit, 1)));
}

/// Between two multiples of the divisor, the quotient stands still and the remainder moves.
Result Progressions::division(Expr expr) {
  const Result x = find(expr[0]);
  if (!x || simd_.varies(expr[1]) || !isSigned(expr.type())) return std::nullopt;
  Value* divisor = values_(expr[1]);
  Value* first = b_.binary(expr.op(), expr.type(), x->first, divisor);
  if (x->stride == 0) return Progression{first, 0, x->condition};
  if (expr[1].integer().value_or(simd_.lanes) < simd_.lanes) return std::nullopt;
  Value* zero = Builder::integerLike(divisor, 0);
  Value* natural = both(within(*x, zero, nullptr).condition, b_.CreateICmpSGT(divisor, zero));
  const Progression rest =
      within({b_.binary(Op::Rem, expr.type(), x->first, divisor), x->stride, natural}, zero,
             b_.CreateSub(divisor, Builder::integerLike(divisor, 1)));
  if (expr.op() == Op::Rem || expr.op() == Op::Mod) return rest;
  return Progression{first, 0, rest.condition};
}

Value* Progressions::both(Value* x, Value* y) {
  if (!x || !y) return x ? x : y;
  return b_.CreateAnd(x, y);
}

Progression Progressions::within(Progression x, Value* least, Value* most) {
  Value* low = x.first;
  Value* high = b_.CreateAdd(low, Builder::integerLike(low, x.stride * (simd_.lanes - 1)));
  if (x.stride < 0) std::swap(low, high);
  x.condition = both(x.condition, b_.CreateICmpSLE(low, high));
  if (least) x.condition = both(x.condition, b_.CreateICmpSLE(least, low));
  if (most) x.condition = both(x.condition, b_.CreateICmpSLE(high, most));
  return x;
}

}  // namespace ndk::codegen
