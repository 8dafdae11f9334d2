#include "compiler/lower/gpu/split_low_bits.h"

#include <utility>

namespace ndk::middle {
namespace {

using namespace ir;

constexpr int kLowBits = 2;
constexpr std::int64_t kPeriod = 1 << kLowBits;

/// Whether `node` takes the low bits of an index, or the others.
bool splitsIndex(Expr node) {
  if (node.type() != Type::UInt64 || (node.op() != Op::Shr && node.op() != Op::And)) return false;
  if (node[0].op() != Op::Convert || node[0][0].type() != Type::Int64) return false;
  const std::int64_t operand = node[1].integer().value_or(-1);
  return node.op() == Op::Shr ? operand == kLowBits : operand > 0 && operand < kPeriod;
}

/// For each index that has a name and never changes, its value in terms of the others.
ExprMap definitionsIn(const Block& block) {
  ExprMap definitions;
  forEachStmt(block, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Let || stmt.results[0].type() != Type::Int64) return;
    if (stmt.results[0].isMutable() || stmt.operands[0].isMutable()) return;
    definitions[stmt.results[0]] = substitute(stmt.operands[0], definitions);
  });
  return definitions;
}

}  // namespace

void splitLowBits(Workspace& work, Stage& stage) {
  bool isNeeded = false;
  ExprSet seen;
  forEachStmt(std::as_const(stage.body), [&](const Stmt& stmt) {
    forEachUse(stmt, [&](Expr use) {
      forEachNode(use, seen, [&](Expr node) { isNeeded |= splitsIndex(node); });
    });
  });
  if (!isNeeded) return;
  const ExprMap definitions = definitionsIn(stage.body);
  Rewriter split([&](Expr node) {
    if (!splitsIndex(node)) return node;
    const auto [base, constant] = work.algebra.split(substitute(node[0][0], definitions));
    if (!base || !work.isMultiple(base, kPeriod)) return node;
    const std::int64_t low = constant & (kPeriod - 1);
    if (node.op() == Op::And) return node[1] & low;
    return binary(Op::Shr, convert(base + (constant - low), Type::UInt64), node[1]);
  });
  mapUses(stage.body, std::ref(split));
}

}  // namespace ndk::middle
