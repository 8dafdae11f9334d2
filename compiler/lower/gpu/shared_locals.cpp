#include "compiler/lower/gpu/shared_locals.h"

#include "compiler/plan/gpu/budget.h"
#include "compiler/plan/gpu/item_blocks.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A check goes on naming the local, whose shape it reports.
void redirect(Block& body, ArrayId local, const std::function<void(Stmt&)>& change) {
  forEachStmt(body, [&](Stmt& stmt) {
    if (stmt.isAccess() && stmt.array == local) change(stmt);
  });
}

void moveToSharedMemory(Workspace& work, Block& body, ArrayId id, const SharedLayout& layout) {
  const Array local = work[id];
  const ArrayId home =
      work.addArray(local.name, local.type, Space::Shared, {work.integer(layout.capacity)});
  redirect(body, id, [&](Stmt& access) {
    Expr offset = work.integer(0);
    for (std::size_t dim = 0; dim < layout.shape.size(); ++dim)
      offset = offset * layout.shape[dim] + access.indices[dim];
    access.array = home;
    access.indices = {offset};
  });
}

void moveToBuffer(Workspace& work, Stage& stage, ArrayId id) {
  Array local = work[id];
  std::vector<Expr> item;
  for (const Dimension& axis : stage.axes) {
    local.shape.insert(local.shape.begin() + std::ssize(item), axis.extent);
    item.push_back(axis.index);
  }
  const ArrayId home = work.addArray(local.name, local.type, Space::Temporary, local.shape);
  redirect(stage.body, id, [&](Stmt& access) {
    access.array = home;
    access.indices.insert(access.indices.begin(), item.begin(), item.end());
  });
}

}  // namespace

void placeSharedLocals(Workspace& work, Stage& stage, const CommonLocals& locals) {
  for (const auto& [id, site] : locals) {
    const Array local = work[id];
    const int spare = work.request.target.sharedBytesPerBlock - sharedBytesOf(work, stage.body);
    const std::optional<SharedLayout> layout = fitInSharedMemory(work, local, spare);
    layout ? moveToSharedMemory(work, stage.body, id, *layout) : moveToBuffer(work, stage, id);
    if (local.shape.empty()) continue;
    work.remark({layout ? Remark::InSharedMemory : Remark::InBufferPerItem, site, local.name,
                 layout ? layout->capacity * sizeOf(local.type) : 0});
  }
}

}  // namespace ndk::middle
