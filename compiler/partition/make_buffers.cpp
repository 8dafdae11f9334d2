#include "compiler/partition/make_buffers.h"

#include <algorithm>
#include <map>

#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// In a fixed order, and including those that `code` declares.
std::vector<Expr> variablesIn(const Block& code) {
  std::vector<Expr> variables;
  ExprSet seen;
  const auto add = [&](Expr use) {
    forEachNode(use, seen, [&](Expr node) {
      if (node.op() == Op::Variable) variables.push_back(node);
    });
  };
  forEachStmt(code, [&](const Stmt& stmt) {
    forEachUse(stmt, add);
    std::ranges::for_each(stmt.results, add);
    if (stmt.target) add(stmt.target);
  });
  return variables;
}

class Bufferer {
 public:
  Bufferer(Workspace& work, Partition& partition) : work_(work), partition_(partition) {}

  void run() {
    forEachStmt(partition_.kernel.body, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::Part) countUses(stmt.body);
    });
    forEachHostBlock(partition_.kernel.body, [&](Block& block) {
      Block out;
      for (Stmt& stmt : block)
        stmt.kind == StmtKind::Part ? connect(std::move(stmt), out)
                                    : out.push_back(std::move(stmt));
      block = std::move(out);
    });
  }

 private:
  void countUses(const Block& code) {
    for (const Expr variable : variablesIn(code)) {
      if (partition_.hostVariables.contains(variable) || seen_.insert(variable).second ||
          cells_.contains(variable))
        continue;
      cells_[variable] = partition_.addBuffer(work_, variable.name(), variable.type(), {});
    }
    std::set<ArrayId> used;
    forEachStmt(code, [&](const Stmt& stmt) { used.insert(stmt.array); });
    for (const ArrayId array : used) ++users_[array];
  }

  void connect(Stmt part, Block& out) {
    std::erase_if(part.body, [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::Allocate ||
          (users_[stmt.array] < 2 && fitsOnStack(partition_[stmt.array])))
        return false;
      partition_[stmt.array].space = Space::Temporary;
      out.push_back(stmt);
      return true;
    });
    if (part.body.empty()) return;
    const ArrayId lastStored = passVariables(part.body);
    const bool mustWait = lastStored != ArrayId::None && mayBeCutShort(part);
    out.push_back(std::move(part));
    if (mustWait)
      out.push_back(makeLoad(work_.context.variable("unused", partition_[lastStored].type),
                             partition_.element(work_, lastStored)));
  }

  /// Loads the variables from earlier parts, and stores those for later ones. Gives the last cell
  /// stored.
  ArrayId passVariables(Block& code) {
    const ExprSet changed = declaredIn(code);
    ExprSet declared;
    for (const Stmt& stmt : code) declared.insert(stmt.results.begin(), stmt.results.end());
    Block loads;
    ExprMap own;
    ArrayId stored = ArrayId::None;
    for (const Expr variable : variablesIn(code)) {
      const auto cell = cells_.find(variable);
      if (cell == cells_.end()) continue;
      if (changed.contains(variable))
        code.push_back(makeStore(partition_.element(work_, stored = cell->second), variable));
      if (declared.contains(variable)) continue;
      const Expr value = own[variable] = work_.context.variable(variable.name(), variable.type());
      loads.push_back(makeLoad(value, partition_.element(work_, cell->second)));
      if (!changed.contains(variable)) continue;
      own[variable] = work_.context.mutableVariable(variable.name(), variable.type());
      loads.push_back(makeLet(own[variable], value));
    }
    substitute(code, own);
    code.insert(code.begin(), loads.begin(), loads.end());
    return stored;
  }

  /// A failure ends a loop with a jump or around a nest, and all that follows it in its part. Later
  /// parts must not run then, since their proofs rest on the variables that were never stored.
  bool mayBeCutShort(const Stmt& part) const {
    const auto isEndedByFailure = [&](const Stmt& stmt) {
      return stmt.kind == StmtKind::Loop ||
             (stmt.isLoop() &&
              (jumpsOut(stmt) || (!isOverItems(work_, stmt) && partition_.kernel.hasNestIn(stmt))));
    };
    return work_.isGpu() && mayFail(work_, part) && anyStmt(part, isEndedByFailure);
  }

  Workspace& work_;
  Partition& partition_;
  ExprSet seen_;
  std::unordered_map<Expr, ArrayId> cells_;
  std::map<ArrayId, int> users_;
};

}  // namespace

void makeBuffers(Workspace& work, Partition& partition) { Bufferer(work, partition).run(); }

}  // namespace ndk::middle
