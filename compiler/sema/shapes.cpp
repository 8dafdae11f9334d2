#include "compiler/sema/shapes.h"

#include <algorithm>

#include "compiler/ir/traverse.h"
#include "compiler/sema/queries.h"

namespace ndk::sema {
namespace {

using ir::Op;
using syntax::ExprKind;

/// How much `size` grows with `unknown`, or null if that is not the same everywhere.
Expr slopeOf(Expr size, Expr unknown) {
  if (size == unknown) return size.context().integer(1);
  const Op op = size.op();
  const Expr zero = size.context().integer(0);
  // A node that is older than `unknown` cannot hold it.
  if (size.id() < unknown.id()) return zero;
  if (op != Op::Neg && op != Op::Add && op != Op::Sub && op != Op::Mul) {
    return ir::mentions(size, unknown) ? Expr() : zero;
  }
  const Expr first = slopeOf(size[0], unknown);
  if (op == Op::Neg || !first) return first ? -first : first;
  const Expr second = slopeOf(size[1], unknown);
  if (!second) return {};
  if (op != Op::Mul) return ir::binary(op, first, second);
  // `(n - n) * n` has no slope in its first factor, but the result must not hold `n`.
  const Expr slope = first.is(0) ? size[0] * second : second.is(0) ? first * size[1] : Expr();
  return slope && !ir::mentions(slope, unknown) ? slope : Expr();
}

}  // namespace

bool hasLeading(const syntax::Variable& variable) {
  return !variable.shape.empty() && variable.shape[0]->kind == ExprKind::Ellipsis;
}

std::span<const syntax::Expr* const> dimsOf(const syntax::Variable& variable) {
  return std::span(variable.shape).subspan(hasLeading(variable) ? 1 : 0);
}

std::vector<const syntax::Variable*> resultsOf(const syntax::Kernel& kernel) {
  const auto isScratch = [](const syntax::Attribute& one) { return one.name.text == "scratch"; };
  std::vector<const syntax::Variable*> results;
  for (const syntax::Variable& output : kernel.outputs) {
    if (std::ranges::none_of(output.attributes, isScratch)) results.push_back(&output);
  }
  return results;
}

void limitRank(const syntax::Variable& variable, std::size_t leadingRank, Reporter& reporter) {
  const std::size_t rank = dimsOf(variable).size() + (hasLeading(variable) ? leadingRank : 0);
  if (rank <= kMaxRank) return;
  reporter.pastLimit(variable.name.range, "`{}` has {} dims, past the limit of {}",
                     variable.name.text, rank, kMaxRank);
}

void forEachValueName(const syntax::Expr& size,
                      const std::function<void(const syntax::Name&)>& visit) {
  if (size.kind == ExprKind::Name && !syntax::builtinType(size.word.text)) visit(size.word);
  if (size.kind == ExprKind::Instantiate) return;
  const bool skipsBase =
      (isApplication(size) || size.kind == ExprKind::Member) && size[0].kind == ExprKind::Name;
  for (std::size_t k = skipsBase ? 1 : 0; k < size.operands.size(); ++k) {
    forEachValueName(size[k], visit);
  }
}

Expr solveFor(Expr unknown, Expr size, Expr actual) {
  const Expr slope = slopeOf(size, unknown);
  if (!slope || slope.is(0)) return {};
  return (actual - ir::substitute(size, {{unknown, size.context().integer(0)}})) / slope;
}

}  // namespace ndk::sema
