#include "compiler/transform/if_convert.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/axes.h"
#include "compiler/analysis/loops.h"
#include "compiler/ir/cost.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr std::size_t kMaxStatements = 512;

bool isPlainWrite(const Stmt& stmt) { return stmt.isWrite() && stmt.results.empty(); }

/// A write, or the conditional ones that flattening an inner branch has left.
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

class Flattener {
 public:
  Flattener(Workspace& work, const Stage& stage, bool takesLoops)
      : work_(work), ranges_(stage.axes), takesLoops_(takesLoops) {
    ExprSet loaded;
    forEachStmt(stage.body, [&](const Stmt& stmt) {
      if (stmt.isAccess()) loaded.insert(stmt.results.begin(), stmt.results.end());
      if (stmt.kind == StmtKind::For && stmt.operands[0].is(0) &&
          stmt.operands[1].isLaunchInvariant()) {
        ranges_.push_back({stmt.results[0], stmt.operands[1]});
      }
    });
    // Only the values that loads feed, not all that a branch on them controls.
    forEachStmt(stage.body, [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::Let) return;
      if (stmt.results[0].isMutable() || mentionsAny(stmt.operands[0], loaded))
        loaded.insert(stmt.results[0]);
    });
    data_ = std::move(loaded);
  }

  void visit(Stmt stmt, Block& out) {
    if (stmt.kind != StmtKind::If || isOnlyWrites(stmt) ||
        (stmt.operands[0].isLaunchInvariant() && !guardsLoop(stmt)) ||
        !canFlatten(stmt, stmt.body) || !canFlatten(stmt, stmt.otherwise)) {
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
  bool guardsLoop(const Stmt& branch) const {
    return takesLoops_ &&
           (contains(branch.body, StmtKind::For) || contains(branch.otherwise, StmtKind::For));
  }

  /// Writes are put off to the end of the branch, so a loop cannot follow one to its arrays.
  bool canEmpty(const Stmt& loop, const std::set<ArrayId>& written) {
    const auto follows = [&](const Stmt& stmt) {
      return stmt.isAccess() && written.contains(stmt.array);
    };
    return takesLoops_ && !anyStmt(loop, follows) && examineLoop(work_, loop).isParallel();
  }

  bool canFlatten(const Stmt& branch, const Block& side) {
    // Beside a loop, a needless load or call costs little.
    const bool isThrifty = !guardsLoop(branch);
    const bool onData = isThrifty && mentionsAny(branch.operands[0], data_);
    std::set<ArrayId> written;
    return side.size() <= kMaxStatements && std::ranges::all_of(side, [&](const Stmt& stmt) {
             if (isOnlyWrites(stmt)) {
               written.merge(arraysWritten({stmt}));
               return true;
             }
             if (stmt.kind == StmtKind::Load)
               return !written.contains(stmt.array) && canSpeculate(stmt, isThrifty);
             if (stmt.kind == StmtKind::For) return canEmpty(stmt, written);
             if (isCompoundSum(stmt)) return false;
             const bool computes = stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Assign;
             return stmt.kind == StmtKind::Assert ||
                    (computes && !(onData && costOf(stmt.operands[0]) == Cost::Library));
           });
  }

  bool canSpeculate(const Stmt& load, bool isThrifty) {
    const auto isFilled = [&](Expr extent) { return work_.assume.require(lt(0, extent)); };
    const auto isData = [&](Expr index) { return mentionsAny(index, data_); };
    return !(isThrifty && std::ranges::any_of(load.indices, isData)) &&
           std::ranges::all_of(work_[load.array].shape, isFilled);
  }

  void clamp(Stmt& load) {
    for (std::size_t dim = 0; dim < load.indices.size(); ++dim) {
      const Expr index = load.indices[dim], extent = work_[load.array].shape[dim];
      if (index.op() == Op::Remap && index[1] == extent) continue;
      if (isAlwaysInside(work_, ranges_, index, extent)) continue;
      load.indices[dim] = remap(Boundary::Nearest, index, extent);
    }
  }

  /// An update stays an update, so that its loop can still be shared out.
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
      if (stmt.kind == StmtKind::Load) clamp(stmt);
      if (stmt.kind == StmtKind::For)
        stmt.operands[1] = select(condition, stmt.operands[1], stmt.operands[0]);
      if (stmt.kind == StmtKind::Assert) stmt.operands[0] = stmt.operands[0] | ~condition;
      if (stmt.kind == StmtKind::Assign) stmt = conditionalAssignment(stmt, condition);
      out.push_back(std::move(stmt));
    }
    return writes;
  }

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
  std::vector<Dimension> ranges_;
  bool takesLoops_;
  ExprSet data_;
};

void flatten(Workspace& work, Stage& stage, bool takesLoops) {
  if (!contains(stage.body, StmtKind::If)) return;
  Flattener flattener(work, stage, takesLoops);
  expandStmts(stage.body, [&](Stmt stmt, Block& out) { flattener.visit(std::move(stmt), out); });
  simplify(work, stage.body);
}

}  // namespace

void ifConvert(Workspace& work, Stage& stage) {
  if (isTunable(work, stage)) flatten(work, stage, false);
}

void ifConvertAroundLoops(Workspace& work, Stage& stage) { flatten(work, stage, true); }

bool padLastAxis(Workspace& work, Stage& stage, Expr shift, int width) {
  Stage padded = stage;
  Dimension& axis = padded.axes.back();
  const Expr index = axis.index - shift;
  substitute(padded.body, {{axis.index, index}});
  padded.body = {makeIf(le(0, index) & lt(index, axis.extent), std::move(padded.body))};
  axis.extent = ceilDiv(axis.extent + shift.integer().value_or(width - 1), width) * width;
  simplify(work, padded.body);
  ifConvert(work, padded);
  const auto isStraight = [](const Stmt& stmt) { return stmt.body.empty() || isOnlyWrites(stmt); };
  if (!std::ranges::all_of(padded.body, isStraight)) return false;
  stage = std::move(padded);
  return true;
}

}  // namespace ndk::middle
