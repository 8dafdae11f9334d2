#include "compiler/ir/stmt.h"

#include <limits>

#include "compiler/support/invariant.h"

namespace ndk::ir {
namespace {

Stmt makeAccess(StmtKind kind, Element element, std::vector<Expr> operands) {
  return {.kind = kind,
          .operands = std::move(operands),
          .indices = std::move(element.indices),
          .array = element.array,
          .site = element.site};
}

}  // namespace

Stmt makeLet(Expr variable, Expr value) {
  return {.kind = StmtKind::Let, .results = {variable}, .operands = {value}};
}

Stmt makeAssign(Expr variable, Expr value) {
  return {.kind = StmtKind::Assign, .operands = {value}, .target = variable};
}

Stmt makeLoad(Expr variable, Element element) {
  Stmt stmt = makeAccess(StmtKind::Load, std::move(element), {});
  stmt.results = {variable};
  return stmt;
}

Stmt makeStore(Element element, Expr value) {
  return makeAccess(StmtKind::Store, std::move(element), {value});
}

Stmt makeAccumulate(Element element, Combine combine, Expr value) {
  Stmt stmt = makeAccess(StmtKind::Accumulate, std::move(element), {value});
  stmt.combine = combine;
  return stmt;
}

Stmt makeAtomic(Expr old, Element element, Combine combine, std::vector<Expr> operands) {
  Stmt stmt = makeAccess(StmtKind::Atomic, std::move(element), std::move(operands));
  stmt.combine = combine;
  if (old) stmt.results = {old};
  return stmt;
}

Stmt makeAllocate(ArrayId array) { return {.kind = StmtKind::Allocate, .array = array}; }

Stmt makeIf(Expr condition, Block body, Block otherwise) {
  return {.kind = StmtKind::If,
          .operands = {condition},
          .body = std::move(body),
          .otherwise = std::move(otherwise)};
}

Stmt makeFor(Expr variable, Expr begin, Expr end, Expr step, Block body) {
  return {.kind = StmtKind::For,
          .results = {variable},
          .operands = {begin, end, step},
          .body = std::move(body)};
}

Stmt makeLoop(Block body) { return {.kind = StmtKind::Loop, .body = std::move(body)}; }

Stmt makeScope(int label, Block body) {
  return {.kind = StmtKind::Scope, .label = label, .body = std::move(body)};
}

Stmt makeExit(int label) { return {.kind = StmtKind::Exit, .label = label}; }

Stmt makeAssert(Expr condition, SiteId site) {
  return {.kind = StmtKind::Assert, .operands = {condition}, .site = site};
}

Stmt makePrint(std::string format, std::vector<Expr> operands) {
  return {.kind = StmtKind::Print, .operands = std::move(operands), .text = std::move(format)};
}

Stmt makeBarrier() { return {.kind = StmtKind::Barrier}; }

Stmt makeShuffle(Expr variable, Expr value, Expr lane) {
  return {.kind = StmtKind::Shuffle, .results = {variable}, .operands = {value, lane}};
}

Op operationOf(Combine combine, Type type) {
  const bool logical = type == Type::Bool;
  switch (combine) {
    case Combine::Add: return logical ? Op::Or : Op::Add;
    case Combine::Mul: return logical ? Op::And : Op::Mul;
    case Combine::Min: return logical ? Op::And : Op::Min;
    case Combine::Max: return logical ? Op::Or : Op::Max;
    case Combine::Fmin:
    case Combine::Fmax: return Op::Math;
    case Combine::And: return Op::And;
    case Combine::Or: return Op::Or;
    case Combine::Xor: return Op::Xor;
    default: throw InternalError("this atomic is not an accumulation");
  }
}

Expr combined(Combine combine, Expr a, Expr b) {
  const Type type = a.type(), compute = computeTypeOf(type);
  const Op op = operationOf(combine, type);
  const std::array both{convert(a, compute), convert(b, compute)};
  return convert(op == Op::Math ? math(functionOf(combine), both) : binary(op, both[0], both[1]),
                 type);
}

Expr identityOf(Context& context, Combine combine, Type type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto limit = [&](Wide integer, double real) {
    return isFloat(type) ? context.real(real, type)
                         : context.integer(static_cast<std::int64_t>(integer), type);
  };
  switch (operationOf(combine, type)) {
    case Op::Math: return context.real(std::numeric_limits<double>::quiet_NaN(), type);
    case Op::Mul: return context.integer(1, type);
    case Op::And: return context.integer(-1, type);
    case Op::Min: return limit(isFloat(type) ? 0 : maxOf(type), kInfinity);
    case Op::Max: return limit(minOf(type), -kInfinity);
    default: {
      const Expr zero = context.real(-0.0, partOf(type));
      return isComplex(type) ? binary(Op::Complex, zero, zero) : zero;
    }
  }
}

}  // namespace ndk::ir
