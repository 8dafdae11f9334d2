#include "compiler/partition/swap_buffers.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/whole_arrays.h"

namespace ndk::middle {
using namespace ir;

void standIn(Workspace& work, Partition& partition, ArrayId output) {
  const ArrayId buffer = partition.addBuffer(work, partition[output].name, partition[output].type,
                                             partition[output].shape);
  forEachStmt(partition.kernel.body, [&](Stmt& stmt) {
    if (stmt.array == output) stmt.array = buffer;
    if (stmt.otherArray == output) stmt.otherArray = buffer;
  });
  Array &own = partition[output], &copy = partition[buffer];
  copy.boundary = own.boundary;
  copy.outside = own.outside;
  copy.initial = std::exchange(own.initial, {});
  copy.copyOf = std::exchange(own.copyOf, ArrayId::None);
  if (!copy.initial && copy.copyOf == ArrayId::None) copy.copyOf = output;
  work.facts.overwritten[static_cast<std::size_t>(buffer)] =
      work.facts.overwritten[static_cast<std::size_t>(output)];
  Stmt copyBack = makeNestPart(partition.copyNest(work, output, buffer));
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
