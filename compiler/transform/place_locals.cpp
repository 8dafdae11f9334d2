#include "compiler/transform/place_locals.h"

#include <map>

#include "compiler/plan/locals.h"
#include "compiler/transform/reshape.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Where the elements of a local have gone: those of an item come before or after its own indices.
struct Home {
  ArrayId array = ArrayId::None;
  std::vector<Expr> before;
  std::vector<Expr> after;

  std::vector<Expr> indicesOf(const std::vector<Expr>& own) const {
    std::vector<Expr> all = before;
    all.insert(all.end(), own.begin(), own.end());
    all.insert(all.end(), after.begin(), after.end());
    return all;
  }
};

Home bufferFor(Workspace& work, const Stage& stage, const Array& local) {
  Home home, extents;
  const bool interleaves = interleavesItems(work, stage);
  for (const Dimension& axis : stage.axes) {
    (interleaves ? home.after : home.before).push_back(axis.index);
    (interleaves ? extents.after : extents.before).push_back(axis.extent);
  }
  home.array =
      work.addArray(local.name, local.type, Space::Temporary, extents.indicesOf(local.shape));
  return home;
}

Block zeroing(Workspace& work, const Array& local, const Home& home) {
  std::vector<Expr> indices;
  while (indices.size() < local.shape.size()) indices.push_back(work.newIndex("k"));
  Block code{makeStore({home.array, home.indicesOf(indices)}, work.context.integer(0, local.type))};
  for (std::size_t dim = indices.size(); dim-- > 0;)
    code = {
        makeFor(indices[dim], work.integer(0), local.shape[dim], work.integer(1), std::move(code))};
  return code;
}

std::map<ArrayId, Home> chooseHomes(Workspace& work, const Stage& stage) {
  std::set<ArrayId> hasAtomics;
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.isAtomic()) hasAtomics.insert(stmt.array);
  });
  std::map<ArrayId, Home> homes;
  LocalBudget budget(work);
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Allocate) return;
    const Array local = work[stmt.array];
    // A GPU has no atomics for a thread's own memory.
    const auto room = hasAtomics.contains(stmt.array) ? std::nullopt : budget.roomFor(local);
    if (room == local.shape) return;
    const Home& home = homes[stmt.array] =
        room ? Home{work.addArray(local.name, local.type, Space::Local, *room)}
             : bufferFor(work, stage, local);
    const std::int64_t count = room ? *work.elementCount(home.array).integer() : 0;
    work.remark(
        {room ? Remark::InItemMemory : Remark::InBufferPerItem, stmt.site, local.name, count});
  });
  return homes;
}

}  // namespace

bool needsZeros(Workspace& work, const Stmt& allocate) {
  const auto local = static_cast<std::size_t>(allocate.array);
  const std::vector<Expr>& overwritten = work.facts.overwritten;
  const Expr isCovered = local < overwritten.size() ? overwritten[local] : Expr();
  return allocate.isZeroed && !(isCovered && work.assume.require(isCovered));
}

void placeLocals(Workspace& work, Stage& stage) {
  if (const Expr workers = workersFor(work, stage, 1)) dealItems(work, stage, workers);
  const std::map<ArrayId, Home> homes = chooseHomes(work, stage);
  if (homes.empty()) return;
  expandStmts(stage.body, [&](Stmt stmt, Block& out) {
    const auto found = homes.find(stmt.array);
    // A check goes on naming the local, whose shape it reports.
    if (found == homes.end() || stmt.kind == StmtKind::Assert)
      return out.push_back(std::move(stmt));
    const auto& [local, home] = *found;
    if (stmt.isAccess()) {
      stmt.array = home.array;
      stmt.indices = home.indicesOf(stmt.indices);
      return out.push_back(std::move(stmt));
    }
    const bool zeroes = needsZeros(work, stmt);
    stmt.array = home.array;
    stmt.isZeroed = false;
    if (work[home.array].space == Space::Local) out.push_back(std::move(stmt));
    if (zeroes) append(out, zeroing(work, work[local], home));
  });
}

}  // namespace ndk::middle
