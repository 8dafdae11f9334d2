#include "compiler/partition/swap_buffers.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/whole_arrays.h"

namespace ndk::middle {
using namespace ir;

void standIn(Workspace& work, Partition& partition, ArrayId output) {
  const ArrayId buffer = partition.addStandIn(work, output, partition[output].type);
  forEachStmt(partition.kernel.body, [&](Stmt& stmt) {
    if (stmt.array == output) stmt.array = buffer;
    if (stmt.otherArray == output) stmt.otherArray = buffer;
  });
  Stmt copyBack = makeNestPart(std::move(partition.copyCode(work, output, buffer)[0]));
  partition.kernel.body.push_back(std::move(copyBack));
}

void swapBuffers(Workspace& work, Partition& partition) {
  std::set<ArrayId> swapped;
  const auto replace = [&](Stmt& part) {
    if (!isNestPart(part) || part.body.size() != 1) return;
    std::optional<Stmt> swap = asSwap(partition.kernel, part.body[0]);
    if (!swap) return;
    work.remark({Remark::SwapsBuffers, part.body[0].site});
    swapped.insert({swap->array, swap->otherArray});
    part = std::move(*swap);
  };
  forEachStmt(partition.kernel.body, [&](Stmt& stmt) {
    if (stmt.isLoop()) forEachStmt(stmt.body, replace);
  });
  for (const ArrayId array : swapped) {
    if (partition[array].space == Space::Parameter) standIn(work, partition, array);
  }
}

}  // namespace ndk::middle
