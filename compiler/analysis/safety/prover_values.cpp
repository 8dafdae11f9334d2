// How the prover reads expressions: as polynomials, and as facts about the atoms in them.
#include "compiler/analysis/safety/prover.h"

namespace ndk::safety {
namespace {

using ir::Expr;
using ir::Op;

/// Arithmetic with larger factors is a hash, which is meant to wrap.
constexpr Wide kMaxIndexFactor = powerOfTwo(20);

/// 2 to the count of a shift, if that is a constant below the width.
std::optional<Wide> shiftFactor(Expr shift) {
  const auto count = shift[1].integer();
  if (!count || *count < 0 || *count >= bitsOf(shift.type())) return std::nullopt;
  return powerOfTwo(static_cast<int>(*count));
}

}  // namespace

bool Prover::isAssumedAtom(Expr expr) const {
  for (const Prover* at = this; at != nullptr; at = at->parent_) {
    if (at->assumedAtoms_.contains(expr)) return true;
  }
  return false;
}

Polynomial Prover::expand(Expr expr, bool keepAssumed) {
  if (expr.op() == Op::Constant) return valueOfConstant(expr);
  if (expr.operands().empty() || !isInteger(expr.type())) return Polynomial(expr);
  auto& known = expansions_.at(keepAssumed ? 1 : 0);
  if (const auto found = known.find(expr); found != known.end()) return found->second;
  if (keepAssumed && isAssumedAtom(expr)) return Polynomial(expr);
  const Polynomial result = expandOperation(expr, keepAssumed);
  return known[expr] = result.isValid() ? result : Polynomial(expr);
}

Polynomial Prover::expandOperation(Expr expr, bool keepAssumed) {
  const auto operand = [&](std::size_t i) { return expand(expr[i], keepAssumed); };
  switch (expr.op()) {
    case Op::Neg: return -operand(0);
    case Op::Not: return -operand(0) - 1;
    case Op::Add: return operand(0) + operand(1);
    case Op::Sub: return operand(0) - operand(1);
    case Op::Mul: return operand(0) * operand(1);
    case Op::Shl:
      if (const auto factor = shiftFactor(expr)) return operand(0) * *factor;
      break;
    case Op::Convert:
      if (!isInteger(expr[0].type()) && expr[0].type() != DType::Bool) break;
      return sizeOf(expr.type()) <= sizeOf(expr[0].type()) ? operand(0) : value(expr[0]);
    default: break;
  }
  return Polynomial(expr);
}

Polynomial Prover::value(Expr expr) {
  if (expr.operands().empty()) return congruent(expr);
  if (const auto found = values_.find(expr); found != values_.end()) return found->second;
  const Polynomial expanded = congruent(expr), atom(expr);
  const bool widens = expr.op() == Op::Convert && sizeOf(expr.type()) > sizeOf(expr[0].type()) &&
                      (isSigned(expr.type()) || !isSigned(expr[0].type()));
  const bool isExact =
      expanded == atom || widens || host().neverOverflows(expr) || fits(expanded, expr.type());
  return values_[expr] = isExact ? expanded : atom;
}

bool Prover::fits(const Polynomial& value, DType type) {
  const Polynomial above = value - minOf(type), below = maxOf(type) - value;
  if (rigour_ == Rigour::Strict || bitsOf(type) < 32 || !value.hasFactorsWithin(kMaxIndexFactor) ||
      magnitude(value.constantTerm()) > kMaxIndexFactor * 1024) {
    return proves(above) && proves(below);
  }
  // Going below zero in an unsigned type needs no large value, so it is never taken for granted.
  if (isUnsigned(type) && !proves(above)) return false;
  const Expr low = sufficient(above);
  const Expr condition = low ? both(low, sufficient(below)) : Expr();
  if (condition) restOn(condition);
  return static_cast<bool>(condition);
}

void Prover::assume(Expr condition, bool truth) {
  if (!assumedConditions_.at(truth ? 1 : 0).insert(condition).second) return;
  switch (condition.op()) {
    case Op::Not: return assume(condition[0], !truth);
    case Op::And:
    case Op::Or:
      if (truth != (condition.op() == Op::And)) return;
      assume(condition[0], truth);
      return assume(condition[1], truth);
    case Op::Eq:
    case Op::Ne:
    case Op::Lt:
    case Op::Le:
      if (isInteger(condition[0].type())) assumeComparison(condition, truth);
      return;
    default: return;
  }
}

void Prover::assumeComparison(Expr comparison, bool truth) {
  const Polynomial left = value(comparison[0]);
  const Polynomial gap = value(comparison[1]) - left;
  const Op op = comparison.op();
  if (op == Op::Lt) return assume(truth ? gap - 1 : -gap);
  if (op == Op::Le) return assume(truth ? gap : -gap - 1);
  if (truth == (op == Op::Eq)) {
    assume(gap);
    assume(-gap);
  } else if (proves(gap)) {
    assume(gap - 1);
  } else if (proves(-gap)) {
    assume(-gap - 1);
  }
}

/// Records the bounds that follow from how `atom` is computed.
void Prover::define(Expr atom) {
  if (atom.operands().empty() || !isInteger(atom.type()) || !defined_.insert(atom).second) return;
  const Polynomial self(atom);
  switch (atom.op()) {
    case Op::Min:
      for (const Expr operand : atom.operands()) record(value(operand) - self);
      return;
    case Op::Max:
      for (const Expr operand : atom.operands()) record(self - value(operand));
      if (value(atom[0]) == -value(atom[1])) record(self);
      return;
    case Op::Div:
    case Op::FloorDiv: return defineQuotient(atom, value(atom[1]), atom.op() == Op::FloorDiv);
    case Op::Shr:
      if (const auto factor = shiftFactor(atom)) return defineQuotient(atom, *factor, true);
      if (const Polynomial shifted = value(atom[0]); proves(shifted)) {
        record(self);
        record(shifted - self);
      }
      return;
    case Op::Rem:
    case Op::Mod: return defineRemainder(atom);
    case Op::Remap:
      if (const Polynomial extent = value(atom[1]); provesPositiveDivisor(extent)) {
        record(self);
        record(extent - 1 - self);
      }
      return;
    case Op::And:
    case Op::Or:
    case Op::Xor: return defineBitwise(atom);
    default: return;
  }
}

bool Prover::provesPositiveDivisor(const Polynomial& divisor) {
  if (proves(divisor - 1)) return true;
  if (rigour_ != Rigour::Hopeful || !divisor.isLaunchInvariant()) return false;
  const Expr condition = sufficient(divisor - 1);
  if (!condition) return false;
  restOn(condition);
  record(divisor - 1);
  return true;
}

void Prover::defineQuotient(Expr atom, const Polynomial& divisor, bool roundsDown) {
  const Polynomial self(atom), dividend = value(atom[0]);
  const bool isNatural = proves(dividend);
  if (isNatural && proves(divisor)) {
    record(self);
    if (!divisor.constant()) record(dividend - self);
  }
  if (!provesPositiveDivisor(divisor)) return;
  const Polynomial remainder = dividend - divisor * self;
  record(divisor - 1 - remainder);
  record(isNatural || roundsDown ? remainder : remainder + divisor - 1);
}

void Prover::defineRemainder(Expr atom) {
  const Polynomial self(atom), dividend = value(atom[0]), divisor = value(atom[1]);
  const bool isPositive = provesPositiveDivisor(divisor);
  if (!isPositive && !proves(divisor)) return;
  const Polynomial largest = isPositive ? divisor - 1 : divisor;
  const bool isNatural = proves(dividend);
  if (isNatural) record(dividend - self);
  record(largest - self);
  record(isNatural || atom.op() == Op::Mod ? self : self + largest);
}

void Prover::defineBitwise(Expr atom) {
  const Polynomial self(atom), a = value(atom[0]), b = value(atom[1]);
  if (atom.op() == Op::And) {
    for (const Polynomial& operand : {a, b}) {
      if (!proves(operand)) continue;
      record(self);
      record(operand - self);
    }
    return;
  }
  if (!proves(a) || !proves(b)) return;
  record(self);
  record(a + b - self);
  // Neither operation sets a bit above the highest of its operands'.
  int low = 0, high = bitsOf(atom.type());
  while (low < high) {
    const int bits = (low + high) / 2;
    const Wide mask = powerOfTwo(bits) - 1;
    if (proves(mask - a) && proves(mask - b)) {
      high = bits;
    } else {
      low = bits + 1;
    }
  }
  record(powerOfTwo(high) - 1 - self);
}

}  // namespace ndk::safety
