#include "compiler/lower/cpu/reuse_calls.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "compiler/analysis/loops.h"
#include "compiler/lower/cpu/builders.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isCall(Expr node) {
  return node.op() == Op::Math && node.function() >= MathFunction::Cbrt &&
         node.function() <= MathFunction::Lgamma;
}

/// Writes the values of several loops in the same variables, so that equal ones are one node.
class Canonicaliser {
 public:
  explicit Canonicaliser(Workspace& work) : work_(work), induction_(work.newIndex("iteration")) {}

  /// The calls that each iteration of `loop` makes, outermost first: canonical, and as written.
  std::vector<std::pair<Expr, Expr>> callsIn(const Stmt& loop) {
    ExprMap canonical{{loop.results[0], induction_}};
    std::vector<std::pair<Expr, Expr>> calls;
    ExprSet seen;
    const auto note = [&](Expr node) {
      if (isCall(node)) calls.emplace_back(substitute(node, canonical), node);
    };
    for (const Stmt& stmt : loop.body) {
      for (const Expr operand : stmt.operands) forEachNode(operand, seen, note);
      if (stmt.kind == StmtKind::Let && !stmt.results[0].isMutable())
        canonical[stmt.results[0]] = substitute(stmt.operands[0], canonical);
      if (stmt.kind == StmtKind::Load && isInput(work_[stmt.array]))
        canonical[stmt.results[0]] = nameOf(stmt, canonical);
    }
    std::ranges::reverse(calls);
    return calls;
  }

 private:
  Expr nameOf(const Stmt& load, const ExprMap& canonical) {
    const Expr offset =
        work_.algebra.canonical(substitute(work_.offsetOf(load.array, load.indices), canonical));
    if (offset.isMutable()) return load.results[0];
    return names_[load.array].try_emplace(offset, load.results[0]).first->second;
  }

  Workspace& work_;
  Expr induction_;
  std::map<ArrayId, ExprMap> names_;
};

/// A call that each iteration of a top-level loop makes.
struct Call {
  std::size_t loop = 0;
  Expr node;
};

/// Has one loop save the results of `made` for the loop of `repeated`.
void keep(Workspace& work, Block& body, const Call& made, const Call& repeated, int capacity) {
  Stmt &first = body[made.loop], &last = body[repeated.loop];
  Block allocation, fetch;
  const ArrayId kept = allocateLocal(work, allocation, "kept", made.node.type(), {capacity});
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

void reuseCalls(Workspace& work, CpuLaunch& launch) {
  const int capacity = launch.schedule.reusedResults;
  if (capacity == 0) return;
  Block& body = launch.stage.body;
  Canonicaliser canonicaliser(work);
  std::unordered_map<Expr, std::size_t> lastAssigned;
  // By the length of the loop, and the canonical form of the call.
  std::unordered_map<Expr, std::unordered_map<Expr, Call>> made;
  for (std::size_t at = 0; at < body.size(); ++at) {
    for (const Expr variable : assignedBy(body[at])) lastAssigned[variable] = at;
    if (!isWholeVectorLoop(body[at])) continue;
    const Expr length = body[at].operands[1];
    for (const auto& [call, node] : canonicaliser.callsIn(body[at])) {
      Call& earlier = made[length].try_emplace(call, at, node).first->second;
      const auto hasChanged = [&](Expr part) {
        return lastAssigned.contains(part) && lastAssigned[part] >= earlier.loop;
      };
      if (earlier.loop == at || anyNode(call, hasChanged)) {
        earlier = {at, node};
      } else if (work.assume.require(le(length, capacity))) {
        return keep(work, body, earlier, {at, node}, capacity);
      }
    }
  }
}

}  // namespace ndk::middle
