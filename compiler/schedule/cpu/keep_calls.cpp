#include "compiler/schedule/cpu/keep_calls.h"

#include <algorithm>

#include "compiler/schedule/cpu/tile.h"
#include "compiler/schedule/loops.h"

namespace ndk::schedule {
namespace {

using namespace ir;

constexpr int kMostKept = 16384;

bool isCall(Expr node) {
  return node.op() == Op::Math && node.function() >= MathFunction::Cbrt &&
         node.function() <= MathFunction::Lgamma;
}

/// Spells the values of several loops with the same variables, so that equal ones are one node.
class Speller {
 public:
  Speller(Workspace& work, Expr counter) : work_(work), counter_(counter) {}

  /// The calls that each round of `loop` makes, outermost first: as spelt here, and as written.
  std::vector<std::pair<Expr, Expr>> callsIn(const Stmt& loop) {
    ExprMap meanings{{loop.results[0], counter_}};
    std::vector<std::pair<Expr, Expr>> calls;
    ExprSet seen;
    const auto note = [&](Expr node) {
      if (isCall(node)) calls.emplace_back(substitute(node, meanings), node);
    };
    for (const Stmt& stmt : loop.body) {
      for (const Expr operand : stmt.operands) forEachNode(operand, seen, note);
      if (stmt.kind == StmtKind::Let && !stmt.results[0].isMutable())
        meanings[stmt.results[0]] = substitute(stmt.operands[0], meanings);
      if (stmt.kind == StmtKind::Load && isInput(work_[stmt.array]))
        meanings[stmt.results[0]] = nameOf(stmt, meanings);
    }
    std::ranges::reverse(calls);
    return calls;
  }

 private:
  static bool isInput(const Array& array) {
    return array.space == Space::Parameter && !array.isOutput;
  }

  Expr nameOf(const Stmt& load, const ExprMap& meanings) {
    const Expr offset =
        work_.algebra.canonical(substitute(work_.offsetOf(load.array, load.indices), meanings));
    if (offset.isMutable()) return load.results[0];
    return names_[load.array].try_emplace(offset, load.results[0]).first->second;
  }

  Workspace& work_;
  Expr counter_;
  std::map<ArrayId, ExprMap> names_;
};

/// Has `first` save one call for `last`, and gives the `Allocate` of the array, if there is one.
Block keepCall(Workspace& work, Block::iterator first, Block::iterator last) {
  ExprSet assigned;
  forEachStmt(Block(first, last + 1), [&](const Stmt& stmt) {
    if (stmt.target) assigned.insert(stmt.target);
  });
  Speller speller(work, first->results[0]);
  const auto made = speller.callsIn(*first);
  Block allocation;
  for (const auto& [meaning, repeated] : speller.callsIn(*last)) {
    const auto original = std::ranges::find(made, meaning, &std::pair<Expr, Expr>::first);
    if (original == made.end() || mentionsAny(meaning, assigned)) continue;
    if (!work.assume.require(le(first->operands[1], kMostKept))) break;
    const ArrayId kept = allocate(work, allocation, "kept", meaning.type(), {kMostKept});
    first->body.push_back(makeStore({kept, {first->results[0]}}, original->second));
    Block fetch;
    substitute(last->body, {{repeated, load(work, fetch, {kept, {last->results[0]}})}});
    last->body.insert(last->body.begin(), fetch[0]);
    work.remark(last->site,
                "this loop reuses the results of a function that an earlier one called");
    break;
  }
  return allocation;
}

}  // namespace

void keepRepeatedCalls(Workspace& work, Block& body) {
  // Ahead of time, a guard on the length would leave longer rows with the general variant.
  if (work.request.aheadOfTime) return;
  const auto isWhole = [](const Stmt& stmt) {
    return stmt.kind == StmtKind::For && stmt.acrossItems && stmt.operands[0].is(0) &&
           stmt.operands[1].isLaunchInvariant() && !contains(stmt.body, StmtKind::Exit);
  };
  for (auto first = body.begin(); first != body.end(); ++first) {
    if (!isWhole(*first)) continue;
    for (auto last = first + 1; last != body.end(); ++last) {
      if (!isWhole(*last) || last->operands != first->operands) continue;
      const Block allocation = keepCall(work, first, last);
      if (allocation.empty()) continue;
      body.insert(body.begin(), allocation[0]);
      return;
    }
  }
}

}  // namespace ndk::schedule
