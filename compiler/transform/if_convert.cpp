#include "compiler/transform/if_convert.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/plan/speculation.h"
#include "compiler/plan/thresholds.h"
#include "compiler/transform/load_speculator.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isPlainWrite(const Stmt& stmt) { return stmt.isWrite() && stmt.results.empty(); }

/// A write, or the conditional ones that converting an inner branch has left.
bool isOnlyWrites(const Stmt& stmt) {
  return isPlainWrite(stmt) || (stmt.kind == StmtKind::If && stmt.otherwise.empty() &&
                                std::ranges::all_of(stmt.body, isOnlyWrites));
}

/// True of `s = s + a + b` and `s = fma(a, b, s)`, which would round differently as `s += e`.
bool isCompoundSum(const Stmt& stmt) {
  if (!stmt.target || !isFloat(stmt.target.type()) || !updateOf(stmt)) return false;
  const Expr value = stmt.operands[0];
  return value.op() == Op::Math || (value[0] != stmt.target && value[1] != stmt.target);
}

class IfConverter {
 public:
  IfConverter(Workspace& work, const Stage& stage, bool takesLoops)
      : work_(work),
        loads_(work, stage.axes, stage.body),
        takesLoops_(takesLoops),
        data_(valuesFromData(stage.body)) {}

  void visit(Stmt stmt, Block& out) {
    if (stmt.kind != StmtKind::If || isOnlyWrites(stmt) ||
        (stmt.operands[0].isLaunchInvariant() && !enclosesLoop(stmt)) ||
        !shouldConvert(stmt, stmt.body) || !shouldConvert(stmt, stmt.otherwise)) {
      return out.push_back(std::move(stmt));
    }
    const bool onData = mentionsAny(stmt.operands[0], data_);
    const Expr condition = define(out, "taken", stmt.operands[0]);
    if (onData) data_.insert(condition);
    Block thenWrites = speculate(std::move(stmt.body), condition, out);
    Block elseWrites = speculate(std::move(stmt.otherwise), ~condition, out);
    joinStores(condition, thenWrites, elseWrites, out);
    if (!thenWrites.empty()) out.push_back(makeIf(condition, std::move(thenWrites)));
    if (!elseWrites.empty()) out.push_back(makeIf(~condition, std::move(elseWrites)));
  }

 private:
  bool enclosesLoop(const Stmt& branch) const {
    return takesLoops_ &&
           (contains(branch.body, StmtKind::For) || contains(branch.otherwise, StmtKind::For));
  }

  bool shouldConvert(const Stmt& branch, const Block& side) {
    if (std::ssize(side) > kMostSpeculatedStatements) return false;
    // Beside a loop, a needless load or call costs little.
    const bool takesAnyCost = enclosesLoop(branch);
    std::set<ArrayId> written;
    for (const Stmt& stmt : side) {
      if (!takesAnyCost && !isCheapToSpeculate(stmt, branch.operands[0], data_)) return false;
      if (isOnlyWrites(stmt)) {
        written.merge(arraysWritten({stmt}));
      } else if (!canSpeculate(stmt, written)) {
        return false;
      }
    }
    return true;
  }

  /// Writes are put off to the end of the branch, so `stmt` must not touch the arrays `written`.
  bool canSpeculate(const Stmt& stmt, const std::set<ArrayId>& written) {
    const auto followsWrite = [&](const Stmt& s) {
      return s.isAccess() && written.contains(s.array);
    };
    switch (stmt.kind) {
      case StmtKind::Load: return !followsWrite(stmt) && loads_.canClamp(stmt);
      case StmtKind::For:
        return takesLoops_ && !anyStmt(stmt, followsWrite) && examineLoop(work_, stmt).isParallel();
      case StmtKind::Assign: return !isCompoundSum(stmt);
      default: return stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Assert;
    }
  }

  /// An update stays an update, so that its loop remains a reduction.
  Stmt conditionalAssignment(const Stmt& assign, Expr condition) {
    const Expr target = assign.target;
    const auto update = updateOf(assign);
    if (!update || isComplex(target.type())) {
      return makeAssign(target, select(condition, assign.operands[0], target));
    }
    const Expr neutral = identityOf(work_.context, update->combine, target.type());
    return makeUpdate(target, update->combine, select(condition, update->operand, neutral));
  }

  /// Appends all of `side` but its writes, which it gives back.
  Block speculate(Block side, Expr condition, Block& out) {
    Block writes;
    for (Stmt& stmt : side) {
      if (isOnlyWrites(stmt)) {
        Block write{std::move(stmt)};
        mapUses(write, [&](Expr use) { return use.isMutable() ? define(out, "value", use) : use; });
        append(writes, std::move(write));
        continue;
      }
      if (stmt.kind == StmtKind::Load) loads_.clamp(stmt);
      if (stmt.kind == StmtKind::For)
        stmt.operands[1] = select(condition, stmt.operands[1], stmt.operands[0]);
      if (stmt.kind == StmtKind::Assert) stmt.operands[0] = stmt.operands[0] | ~condition;
      if (stmt.kind == StmtKind::Assign) stmt = conditionalAssignment(stmt, condition);
      out.push_back(std::move(stmt));
    }
    return writes;
  }

  /// Where both sides store to one element, stores the selected value unconditionally instead.
  static void joinStores(Expr condition, Block& thenWrites, Block& elseWrites, Block& out) {
    const auto isOnlyStore = [](const Stmt& store, const Block& writes) {
      int count = 0;
      forEachStmt(writes, [&](const Stmt& stmt) { count += stmt.array == store.array ? 1 : 0; });
      return store.kind == StmtKind::Store && count == 1;
    };
    for (std::size_t k = thenWrites.size(); k-- > 0;) {
      const Stmt& store = thenWrites[k];
      const auto twin = std::ranges::find_if(elseWrites, [&](const Stmt& other) {
        return other.array == store.array && other.indices == store.indices;
      });
      if (twin == elseWrites.end() || !isOnlyStore(store, thenWrites) ||
          !isOnlyStore(*twin, elseWrites)) {
        continue;
      }
      out.push_back(
          makeStore(elementOf(store), select(condition, store.operands[0], twin->operands[0])));
      elseWrites.erase(twin);
      thenWrites.erase(thenWrites.begin() + static_cast<std::ptrdiff_t>(k));
    }
  }

  Workspace& work_;
  LoadSpeculator loads_;
  bool takesLoops_;
  ExprSet data_;
};

void convertBranches(Workspace& work, Stage& stage, bool takesLoops) {
  if (!contains(stage.body, StmtKind::If)) return;
  IfConverter converter(work, stage, takesLoops);
  expandStmts(stage.body, [&](Stmt stmt, Block& out) { converter.visit(std::move(stmt), out); });
  simplify(work, stage.body);
}

}  // namespace

void ifConvert(Workspace& work, Stage& stage) {
  if (isTunable(work, stage)) convertBranches(work, stage, false);
}

void ifConvertAroundLoops(Workspace& work, Stage& stage) { convertBranches(work, stage, true); }

bool isStraight(const Block& block) {
  return std::ranges::all_of(
      block, [](const Stmt& stmt) { return stmt.body.empty() || isOnlyWrites(stmt); });
}

}  // namespace ndk::middle
