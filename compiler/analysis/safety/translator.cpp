#include <algorithm>

#include "compiler/analysis/safety/model.h"

namespace ndk::safety {
namespace {

using ir::Expr;
using ir::Op;

/// Larger bounds slow isl down, and the prover has used them already.
constexpr Wide kLargestUsefulBound = powerOfTwo(24);
constexpr int kMaxExactWrapBits = 16;

bool isLogical(Expr expr) {
  switch (expr.op()) {
    case Op::Constant:
    case Op::Not:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Select: return true;
    case Op::Eq:
    case Op::Ne:
    case Op::Lt:
    case Op::Le: return isIntegral(expr[0].type());
    default: return false;
  }
}

}  // namespace

Affine Translator::affine(const Polynomial& value) {
  if (!value.isValid()) return Affine();
  Affine sum = solver_.constant(value.constantTerm());
  for (const auto& term : value.terms()) {
    if (!term.monomial.atoms().empty()) sum = sum + monomial(term.monomial) * term.coefficient;
  }
  return sum;
}

Affine Translator::monomial(const Monomial& product) {
  if (const auto found = monomials_.find(product); found != monomials_.end()) return found->second;
  const Expr atom = product.single();
  if (const auto exact = atom ? quasiAffine(atom) : std::nullopt) {
    return monomials_[product] = *exact;
  }
  Affine unknown = monomials_[product] = solver_.unknown(product);
  if (std::ranges::find(inductions_, atom) != inductions_.end()) return unknown;
  const bool staysExact = isExact_ && product.isLaunchInvariant();
  addBounds(product, unknown);
  isExact_ = staysExact;
  return unknown;
}

void Translator::addBounds(const Monomial& product, const Affine& unknown) {
  const Expr atom = product.single();
  if (!atom) {
    const auto isNatural = [&](Expr factor) { return prover_.proves(Polynomial(factor)); };
    if (std::ranges::all_of(product.atoms(), isNatural)) {
      known_ = known_ & isAtMost(solver_.constant(0), unknown);
    }
    return;
  }
  const Range range = rangeOfKind(atom);
  if (-range.least <= kLargestUsefulBound) {
    known_ = known_ & isAtMost(solver_.constant(range.least), unknown);
  }
  if (range.greatest <= kLargestUsefulBound) {
    known_ = known_ & isAtMost(unknown, solver_.constant(range.greatest));
  }
  if (atom.op() == Op::Size || atom.op() == Op::Scalar) return;
  const auto isPlain = [&](const Polynomial::Term& term) {
    const Expr other = term.monomial.single();
    if (magnitude(term.coefficient) > kLargestUsefulBound) return false;
    return term.monomial.atoms().empty() || other == atom || (other && other.operands().empty());
  };
  for (const Polynomial* fact : prover_.factsAbout(atom)) {
    if (!std::ranges::all_of(fact->terms(), isPlain)) continue;
    const Set bound = isAtMost(solver_.constant(0), affine(*fact));
    known_ = known_ & bound;
  }
}

std::optional<Affine> Translator::quasiAffine(Expr atom) {
  if (atom.operands().empty()) return std::nullopt;
  if (atom.type() == DType::Bool) {
    if (!isLogical(atom)) return std::nullopt;
    return chosen(condition(atom), solver_.constant(1), solver_.constant(0));
  }
  if (atom.op() == Op::Select || atom.op() == Op::Min || atom.op() == Op::Max) {
    const Affine last = valueOf(atom.operands().back()), other = valueOf(atom.operands().end()[-2]);
    return atom.op() == Op::Select ? chosen(condition(atom[0]), other, last)
                                   : extremum(atom.op(), other, last);
  }
  if (const Polynomial unwrapped = prover_.fullyExpanded(atom); unwrapped != Polynomial(atom)) {
    if (bitsOf(atom.type()) > kMaxExactWrapBits) return std::nullopt;
    const Wide least = minOf(atom.type());
    return divided(Op::Mod, affine(unwrapped - least), powerOfTwo(bitsOf(atom.type()))) +
           solver_.constant(least);
  }
  if (atom.operands().size() != 2 || atom[1].op() != Op::Constant || atom.op() == Op::Math) {
    return std::nullopt;
  }
  return withConstantOperand(atom, valueOfConstant(atom[1]));
}

std::optional<Affine> Translator::withConstantOperand(Expr atom, Wide operand) {
  if (operand <= 0) return std::nullopt;
  switch (atom.op()) {
    case Op::Div:
    case Op::Rem: {
      const Polynomial dividend = prover_.value(atom[0]);
      const Op floored = atom.op() == Op::Div ? Op::FloorDiv : Op::Mod;
      return divided(prover_.proves(dividend) ? floored : atom.op(), affine(dividend), operand);
    }
    case Op::FloorDiv:
    case Op::Mod: return divided(atom.op(), valueOf(atom[0]), operand);
    case Op::Shr:
      if (operand >= bitsOf(atom.type())) return std::nullopt;
      return divided(Op::FloorDiv, valueOf(atom[0]), powerOfTwo(static_cast<int>(operand)));
    case Op::And:
      if ((operand & (operand + 1)) != 0) return std::nullopt;
      return divided(Op::Mod, affine(prover_.congruent(atom[0])), operand + 1);
    default: return std::nullopt;
  }
}

Set Translator::condition(Expr expr) {
  if (const auto found = conditions_.find(expr); found != conditions_.end()) return found->second;
  const Set translated = translateCondition(expr);
  return conditions_[expr] = translated;
}

Set Translator::translateCondition(Expr expr) {
  if (!isLogical(expr)) return isLess(solver_.constant(0), monomial(Monomial(expr)));
  if (expr.op() == Op::Constant) return expr.is(0) ? solver_.nothing() : solver_.everything();
  if (expr.op() >= Op::Eq && expr.op() <= Op::Le) {
    const Affine a = valueOf(expr[0]), b = valueOf(expr[1]);
    if (expr.op() == Op::Ne) return isLess(a, b) | isLess(b, a);
    return expr.op() == Op::Eq   ? isEqual(a, b)
           : expr.op() == Op::Lt ? isLess(a, b)
                                 : isAtMost(a, b);
  }
  const Set a = condition(expr[0]);
  if (expr.op() == Op::Not) return solver_.everything() - a;
  const Set b = condition(expr[1]);
  switch (expr.op()) {
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return (a - b) | (b - a);
    default: return (a & b) | (condition(expr[2]) - a);
  }
}

}  // namespace ndk::safety
