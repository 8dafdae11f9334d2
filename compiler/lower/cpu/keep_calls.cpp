#include "compiler/lower/cpu/keep_calls.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "compiler/analysis/loops.h"
#include "compiler/lower/cpu/tile.h"

namespace ndk::middle {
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

/// A call that each round of a top-level loop makes.
struct Call {
  std::size_t loop = 0;
  Expr node;
};

/// Has one loop save the results of `made` for the loop of `repeated`.
void keep(Workspace& work, Block& body, const Call& made, const Call& repeated) {
  Stmt &first = body[made.loop], &last = body[repeated.loop];
  Block allocation, fetch;
  const ArrayId kept = allocate(work, allocation, "kept", made.node.type(), {kMostKept});
  first.body.push_back(makeStore({kept, {first.results[0]}}, made.node));
  substitute(last.body, {{repeated.node, load(work, fetch, {kept, {last.results[0]}})}});
  last.body.insert(last.body.begin(), fetch[0]);
  work.remark({Remark::KeptCalls, last.site});
  body.insert(body.begin(), allocation[0]);
}

bool isWholeVectorLoop(const Stmt& stmt) {
  return stmt.isVectorLoop() && stmt.operands[0].is(0) && stmt.operands[1].isLaunchInvariant() &&
         !contains(stmt.body, StmtKind::Exit);
}

}  // namespace

void keepRepeatedCalls(Workspace& work, Block& body) {
  // Ahead of time, a guard on the length would leave longer rows with the general variant.
  if (work.request.aheadOfTime) return;
  Speller speller(work, work.newIndex("round"));
  std::unordered_map<Expr, std::size_t> lastAssigned;
  // By the length of the loop, and the meaning of the call.
  std::unordered_map<Expr, std::unordered_map<Expr, Call>> made;
  for (std::size_t at = 0; at < body.size(); ++at) {
    for (const Expr variable : assignedBy(body[at])) lastAssigned[variable] = at;
    if (!isWholeVectorLoop(body[at])) continue;
    const Expr length = body[at].operands[1];
    for (const auto& [meaning, node] : speller.callsIn(body[at])) {
      Call& earlier = made[length].try_emplace(meaning, at, node).first->second;
      const auto hasChanged = [&](Expr part) {
        return lastAssigned.contains(part) && lastAssigned[part] >= earlier.loop;
      };
      if (earlier.loop == at || anyNode(meaning, hasChanged)) {
        earlier = {at, node};
      } else if (work.assume.require(le(length, kMostKept))) {
        return keep(work, body, earlier, {at, node});
      }
    }
  }
}

}  // namespace ndk::middle
