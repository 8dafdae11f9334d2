#include "compiler/derivative/adjoints.h"

#include <algorithm>
#include <ranges>

#include "compiler/derivative/rules.h"
#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

Expr zeroLike(Expr model) { return model.context().integer(0, model.type()); }

/// The adjoint of operand `k` of the linear `node`, whose own is `adjoint`.
Expr adjointOfOperand(Expr node, std::size_t k, Expr adjoint) {
  const Expr zero = zeroLike(adjoint);
  switch (node.op()) {
    case Op::Neg: return -adjoint;
    case Op::Sub: return k == 0 ? adjoint : -adjoint;
    case Op::Mul:
    case Op::Div: return binary(node.op(), adjoint, node[1]);
    case Op::Select:
      return k == 1 ? select(node[0], adjoint, zero) : select(node[0], zero, adjoint);
    case Op::Convert: return convert(adjoint, node[0].type());
    case Op::Complex: return unary(k == 0 ? Op::Real : Op::Imag, adjoint);
    case Op::Real: return binary(Op::Complex, adjoint, zero);
    case Op::Imag: return binary(Op::Complex, zero, adjoint);
    default: return adjoint;
  }
}

/// As `sumOf`, but the parts of complex numbers that are plainly 0 add nothing.
Expr sumOfAdjoints(Expr a, Expr b) {
  if (!a || a == zeroLike(a)) return b;
  if (b == zeroLike(b)) return a;
  if (!isComplex(a.type())) return a + b;
  return binary(Op::Complex, sumOfAdjoints(unary(Op::Real, a), unary(Op::Real, b)),
                sumOfAdjoints(unary(Op::Imag, a), unary(Op::Imag, b)));
}

bool names(const Stmt& stmt, const Stmt& declaration) {
  return anyStmt(stmt, [&](const Stmt& inner) {
    if (declaration.kind == StmtKind::Allocate) return inner.array == declaration.array;
    return inner.target == declaration.results[0] || usesAny(inner, {declaration.results[0]});
  });
}

}  // namespace

void Adjoints::transpose(const Stmt& linear) {
  if (linear.kind == StmtKind::Allocate) return declarations_.push_back(linear);
  if (linear.kind == StmtKind::Assign) return transposeAssignment(linear);
  if (linear.isWrite()) return transposeWrite(linear);
  const Expr variable = linear.results[0];
  Expr adjoint = take(variable);
  if (variable.isMutable()) {
    declarations_.push_back(makeLet(variable, zeroLike(variable)));
    adjoint = sumOf(variable, adjoint);
  }
  if (!adjoint) return;
  if (linear.kind == StmtKind::Load)
    return code_.push_back(makeAccumulate(elementOf(linear), Combine::Add, adjoint));
  distribute(linear.operands[0], named(adjoint, variable.name()), zeros_.isMasked(linear));
}

void Adjoints::transposeAssignment(const Stmt& stmt) {
  const Expr target = stmt.target;
  const bool isMasked = zeros_.isMasked(stmt);
  if (const Expr increment = incrementOf(stmt)) {
    const Expr waiting = pending_.contains(target) ? pending_[target] : Expr();
    return distribute(increment, named(sumOf(target, waiting), target.name()), isMasked);
  }
  distribute(stmt.operands[0], named(sumOf(target, take(target)), target.name()), isMasked);
  const Expr earlier = take(target);
  code_.push_back(makeAssign(target, earlier ? earlier : zeroLike(target)));
}

void Adjoints::transposeWrite(const Stmt& stmt) {
  const Expr adjoint = draft_.load(elementOf(stmt), code_);
  if (stmt.kind == StmtKind::Store && !zeros_.firstStores.contains(stmt.site)) {
    const SiteId site = draft_.isRacingConstant(stmt) ? stmt.site : draft_.copyOf(stmt.site);
    code_.push_back(makeStore({stmt.array, stmt.indices, site}, zeroLike(adjoint)));
  }
  distribute(stmt.operands[0], adjoint, zeros_.isMasked(stmt));
}

Expr Adjoints::take(Expr variable) {
  const auto entry = pending_.extract(variable);
  return entry ? entry.mapped() : Expr();
}

Expr Adjoints::named(Expr adjoint, const std::string& name) {
  if (adjoint.op() == Op::Variable && !adjoint.isMutable()) return adjoint;
  return *draft_.linearVariables.insert(draft_.define(name, adjoint, code_)).first;
}

void Adjoints::add(Expr variable, Expr adjoint) {
  constexpr int kDeepest = 64;
  Expr& sum = pending_[variable];
  sum = sumOfAdjoints(sum, adjoint);
  if (sum.depth() > kDeepest) sum = named(sum, variable.name());
}

Expr Adjoints::guarded(Expr product, Expr adjoint) const {
  if (product.operands().empty() || product[1].op() == Op::Constant) return product;
  // The plain test would hide the product's own derivative wherever the adjoint happens to be 0.
  const Expr isLost =
      draft_.isLastDerivative ? eq(adjoint, 0) : eq(adjoint, 0) & ne(product, product);
  return select(isLost, zeroLike(product), product);
}

void Adjoints::distribute(Expr value, Expr adjoint, bool isMasked) {
  std::vector<Expr> order;
  ExprSet seen, linear, masked;
  forEachNode(value, seen, [&](Expr node) {
    const auto isLinear = [&](Expr operand) { return linear.contains(operand); };
    if (draft_.linearVariables.contains(node) || std::ranges::any_of(node.operands(), isLinear))
      linear.insert(order.emplace_back(node));
  });
  ExprMap adjoints{{value, adjoint}};
  if (isMasked) masked.insert(value);
  for (const Expr node : order | std::views::reverse) {
    const Expr own = adjoints.at(node);
    if (node.op() == Op::Variable) add(node, own);
    for (std::size_t k = 0; k < node.operands().size(); ++k) {
      if (!linear.contains(node[k])) continue;
      Expr part = adjointOfOperand(node, k, own);
      if (masked.contains(node) && (node.op() == Op::Mul || node.op() == Op::Div))
        part = guarded(part, own);
      if (masked.contains(node) || node.op() == Op::Select) masked.insert(node[k]);
      adjoints[node[k]] = sumOfAdjoints(adjoints[node[k]], part);
    }
  }
}

Sinks Adjoints::open(const Stmt& compound) {
  Live used;
  anyStmt(compound, [&](const Stmt& stmt) {
    if (draft_.isLinear(stmt)) forEachUse(stmt, [&](Expr use) { used.use(use); });
    return false;
  });
  for (const Expr target : assignedBy(compound)) {
    if (const Expr waiting = take(target)) code_.push_back(makeAssign(target, target + waiting));
  }
  const ExprSet own = declaredIn({compound});
  Sinks sinks;
  for (const Expr variable : used.variables) {
    if (!draft_.linearVariables.contains(variable) || own.contains(variable)) continue;
    Sink& sink = sinks[variable];
    if (draft_.isNest(compound)) {
      draft_.linearArrays.insert(sink.cell = draft_.addLocal(variable.name(), variable.type(), {}));
      code_.push_back(makeAllocate(sink.cell));
    } else {
      sink.variable = draft_.defineMutable(variable.name(), zeroLike(variable), code_);
      draft_.linearVariables.insert(sink.variable);
    }
  }
  return sinks;
}

void Adjoints::close(const Sinks& sinks, Block adjoint) {
  append(code_, std::move(adjoint));
  for (const auto& [variable, sink] : sinks) {
    add(variable, sink.variable ? named(sink.variable, variable.name())
                                : draft_.load(draft_.element(sink.cell, {}, SiteId::None), code_));
  }
}

Block Adjoints::finish(const Sinks& sinks) {
  for (const auto& [variable, adjoint] : pending_) {
    const auto found = sinks.find(variable);
    const Sink sink = found != sinks.end() ? found->second : Sink{variable};
    code_.push_back(sink.variable ? makeAssign(sink.variable, sink.variable + adjoint)
                                  : makeAccumulate(draft_.element(sink.cell, {}, SiteId::None),
                                                   Combine::Add, adjoint));
  }
  for (Stmt& declaration : declarations_) {
    const auto first =
        std::ranges::find_if(code_, [&](const Stmt& stmt) { return names(stmt, declaration); });
    const bool isSum = first != code_.end() && declaration.kind == StmtKind::Let &&
                       first->target == declaration.results[0];
    if (const Expr start = isSum ? incrementOf(*first) : Expr()) {
      *first = makeLet(declaration.results[0], start);
    } else {
      code_.insert(first, std::move(declaration));
    }
  }
  return std::move(code_);
}

}  // namespace ndk::derivative
