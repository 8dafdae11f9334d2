#include "compiler/lower/gpu/item_block.h"

#include <map>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/lower/gpu/nest_sums.h"
#include "compiler/plan/gpu/item_blocks.h"
#include "compiler/transform/place_locals.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool endsOnFailure(const Stmt& stmt) { return stmt.isLoop() && stmt.label != 0; }

class ItemBlock {
 public:
  ItemBlock(Workspace& work, const Dimension& thread)
      : work_(work), thread_(thread.index), threads_(static_cast<int>(*thread.extent.integer())) {}

  Block run(const Stage& stage) {
    Block out, body = stage.body;
    findVolatileArrays(stage);
    if (anyStmt(body, endsOnFailure)) flagFailures(body, out);
    append(out, together(std::move(body), stage.axes));
    return out;
  }

  CommonLocals locals;

 private:
  void findVolatileArrays(const Stage& stage) {
    for (const ArrayId array : outerArraysWritten(stage.body)) {
      if (!isDividedAmongItems(work_, stage, array)) volatile_.insert(array);
    }
  }

  /// True if threads that each ran `stmt` could get different results.
  bool mayDiffer(const Stmt& stmt) const {
    return stmt.isAccess() && !stmt.results.empty() &&
           (stmt.isAtomic() || volatile_.contains(stmt.array));
  }

  /// A failure ends a loop for all the threads or for none, so they must learn of each other's.
  void flagFailures(Block& body, Block& out) {
    failed_ = {work_.addArray("failed", Type::Int32, Space::Shared, {})};
    alone({makeStore(failed_, work_.context.integer(0, Type::Int32))}, out);
    expandStmts(body, [&](Stmt stmt, Block& code) {
      if (stmt.kind == StmtKind::Assert) {
        const Expr one = work_.context.integer(1, Type::Int32);
        code.push_back(makeIf(~stmt.operands[0], {makeAtomic({}, failed_, Combine::Or, {one})}));
      }
      if (endsOnFailure(stmt)) itemEnd_ = stmt.label;
      code.push_back(std::move(stmt));
    });
  }

  void leaveIfFailed(Block& out) {
    const Expr failed = load(work_, out, failed_);
    out.push_back(makeIf(ne(failed, 0), {makeExit(itemEnd_)}));
  }

  /// Makes a failure end only this code. Returns whether it can.
  bool confineFailures(Block& code) {
    if (!anyStmt(code, endsOnFailure)) return false;
    const int end = work_.context.freshLabel();
    forEachStmt(code, [&](Stmt& stmt) {
      if (endsOnFailure(stmt)) stmt.label = end;
    });
    code = {makeScope(end, std::move(code))};
    return true;
  }

  /// True if the first thread can run all of `stmt` while the others wait.
  bool isForOneThread(const Stmt& stmt) {
    const auto needsAll = [&](const Stmt& inner) {
      return (inner.kind == StmtKind::Allocate && !fitsOnStack(work_[inner.array])) ||
             !sharingOf(work_, inner).axes.empty();
    };
    return hasEffects(stmt) && (stmt.isLoop() || stmt.results.empty()) && !jumpsOut(stmt) &&
           !anyStmt(stmt, needsAll);
  }

  Block together(Block block, const Surroundings& around) {
    Block out, pending;
    for (Stmt& stmt : block) {
      if (isForOneThread(stmt)) {
        pending.push_back(std::move(stmt));
        continue;
      }
      alone(std::exchange(pending, {}), out);
      add(std::move(stmt), around, out);
    }
    alone(std::move(pending), out);
    return out;
  }

  void add(Stmt stmt, const Surroundings& around, Block& out) {
    if (stmt.kind == StmtKind::Allocate) return allocate(stmt, out);
    if (isGroup(stmt)) return append(out, together(std::move(stmt.body), around));
    if (mayDiffer(stmt)) return readOnce(std::move(stmt), out);
    if (const NestSharing sharing = sharingOf(work_, stmt); !sharing.axes.empty())
      return share(stmt, sharing, around, out);
    if (!stmt.body.empty() || !stmt.otherwise.empty()) {
      const Surroundings inner = inside(work_, around, stmt);
      stmt.body = together(std::move(stmt.body), inner);
      stmt.otherwise = together(std::move(stmt.otherwise), inner);
    }
    if (stmt.isLoop() && std::exchange(stmt.label, 0) != 0) leaveIfFailed(stmt.body);
    out.push_back(std::move(stmt));
  }

  /// The variables that `code` assigns reach the other threads through shared memory.
  void alone(Block code, Block& out) {
    if (code.empty()) return;
    const std::vector<Expr> assigned = assignedBy(makeGroup(work_.context, code));
    const bool mayBeCutShort = confineFailures(code);
    Block after;
    std::map<Type, int> used;
    for (const Expr variable : assigned) {
      const Element cell{cellFor(variable.type(), used[variable.type()]++)};
      code.push_back(makeStore(cell, variable));
      after.push_back(makeAssign(variable, load(work_, after, cell)));
    }
    out.push_back(makeGroup(work_.context, {makeIf(eq(thread_, 0), std::move(code))}));
    append(out, std::move(after));
    if (mayBeCutShort) leaveIfFailed(out);
  }

  void readOnce(Stmt access, Block& out) {
    const Expr result = access.results[0];
    const Expr passed = work_.context.mutableVariable(result.name(), result.type());
    const Expr own = access.results[0] = work_.context.variable(result.name(), result.type());
    out.push_back(makeLet(passed, work_.context.integer(0, result.type())));
    alone({std::move(access), makeAssign(passed, own)}, out);
    out.push_back(makeLet(result, passed));
  }

  ArrayId cellFor(Type type, int number) {
    const auto [cell, isNew] = cells_.try_emplace({type, number});
    if (isNew) cell->second = work_.addArray("passed", type, Space::Shared, {});
    return cell->second;
  }

  void allocate(const Stmt& stmt, Block& out) {
    locals[stmt.array] = stmt.site;
    if (!needsZeros(work_, stmt)) return;
    const Array local = work_[stmt.array];
    const Expr place = work_.newIndex("k");
    std::vector<Expr> indices(local.shape.size());
    Expr rest = place;
    for (std::size_t dim = indices.size(); dim-- > 0; rest = rest / local.shape[dim])
      indices[dim] = dim == 0 ? rest : rest % local.shape[dim];
    const Stmt store = makeStore({stmt.array, indices}, work_.context.integer(0, local.type));
    const Expr count = work_.elementCount(stmt.array);
    out.push_back(makeGroup(work_.context,
                            {makeFor(place, thread_, count, work_.integer(threads_), {store})}));
  }

  void share(Stmt& nest, const NestSharing& sharing, const Surroundings& around, Block& out) {
    const std::vector<SharedAxis> axes = layThreads(work_, around, nest, sharing, threads_);
    Remark remark{Remark::SharedNest, nest.site};
    std::size_t k = 0;
    int stride = threads_;
    for (Stmt* loop = &nest;; loop = &loop->body.back()) {
      if (loop != sharing.axes[k]) continue;
      remark.parts.push_back(
          {Remark::Along, SiteId::None, loop->results[0].name(), axes[k].threads});
      stride /= axes[k].threads;
      divided_[loop->results[0]] = {thread_ / stride % axes[k].threads, axes[k]};
      if (++k == axes.size()) break;
    }
    work_.remark(std::move(remark));
    Block code{std::move(nest)};
    forEachStmt(code, [&](Stmt& stmt) {
      if (stmt.kind == StmtKind::For) divide(stmt);
      if (stmt.kind == StmtKind::Accumulate && sharing.atomic.contains(stmt.array))
        stmt.contends |= work_.facts[stmt.site].contendsInNest;
    });
    const NestSums sums(work_, code, sharing.reduced);
    const bool mayBeCutShort = confineFailures(code);
    append(out, sums.start);
    out.push_back(makeGroup(work_.context, std::move(code)));
    alone(sums.combine(work_, thread_, threads_, out), out);
    // A local that the nest overwrites has no zeros to fall back on.
    if (mayBeCutShort) leaveIfFailed(out);
  }

  /// Counting from 0 keeps the step from wrapping.
  void divide(Stmt& loop) {
    const auto found = divided_.find(loop.results[0]);
    if (found == divided_.end()) return;
    const auto [first, axis] = found->second;
    if (axis.isShort) loop.unroll = 1;
    if (axis.threads == 1) return;
    const Expr index = loop.results[0], place = work_.newIndex(index.name());
    loop.body.insert(loop.body.begin(), makeLet(index, loop.operands[0] + place));
    loop.operands = {first, tripsOf(work_, loop), work_.integer(axis.threads)};
    loop.results = {place};
  }

  Workspace& work_;
  Expr thread_;
  int threads_;
  std::set<ArrayId> volatile_;  ///< Those that another item may write at any time.
  Element failed_;
  int itemEnd_ = 0;
  std::map<std::pair<Type, int>, ArrayId> cells_;
  /// For the variable of each loop that is divided: the first iteration of this thread.
  std::unordered_map<Expr, std::pair<Expr, SharedAxis>> divided_;
};

}  // namespace

CommonLocals runOnBlock(Workspace& work, Stage& stage, const Dimension& thread) {
  ItemBlock block(work, thread);
  stage.body = block.run(stage);
  return std::move(block.locals);
}

}  // namespace ndk::middle
