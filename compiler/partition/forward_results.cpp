#include "compiler/partition/forward_results.h"

#include <algorithm>

#include "compiler/analysis/loops.h"
#include "compiler/ir/whole_arrays.h"
#include "compiler/transform/place_locals.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Gives the place of the `Allocate` of the local that `block[at]` copies, if it can be forwarded.
std::optional<std::size_t> findSource(const Kernel& kernel, const Block& block, std::size_t at) {
  const Block* item = wholeArrayItem(kernel, block[at]);
  if (item == nullptr || item->size() != 2) return std::nullopt;
  const Stmt &load = item->front(), &store = item->back();
  if (load.kind != StmtKind::Load || store.kind != StmtKind::Store ||
      store.operands != load.results || kernel[load.array].space != Space::Local)
    return std::nullopt;
  const auto isUsed = [&](const Stmt& stmt) { return touches(stmt, load.array); };
  if (std::ranges::any_of(std::span(block).subspan(at + 1), isUsed)) return std::nullopt;
  for (std::size_t k = at; k-- > 0 && !touches(block[k], store.array) && !jumpsOut(block[k]);) {
    if (block[k].kind == StmtKind::Allocate && block[k].array == load.array) return k;
  }
  return std::nullopt;
}

void forwardIn(Workspace& work, Partition& partition, Block& block) {
  for (std::size_t at = block.size(); at-- > 0;) {
    const std::optional<std::size_t> source = findSource(partition.kernel, block, at);
    if (!source) continue;
    const ArrayId local = block[*source].array,
                  target = wholeArrayItem(partition.kernel, block[at])->back().array;
    block.erase(block.begin() + static_cast<std::ptrdiff_t>(at));
    Stmt& allocate = block[*source];
    work.remark({Remark::InTarget, allocate.site, partition[local].name});
    if (needsZeros(work, allocate)) {
      allocate = partition.copyCode(work, target, ArrayId::None)[0];
    } else {
      block.erase(block.begin() + static_cast<std::ptrdiff_t>(*source));
      --at;
    }
    forEachStmt(block, [&](Stmt& stmt) {
      if (stmt.array == local) stmt.array = target;
    });
  }
}

/// Within a nest, another item may use the target meanwhile.
void forwardOutsideNests(Workspace& work, Partition& partition, Block& block) {
  forwardIn(work, partition, block);
  for (Stmt& stmt : block) {
    if (stmt.kind == StmtKind::For && stmt.site != SiteId::None && work.facts[stmt.site].axis)
      continue;
    forwardOutsideNests(work, partition, stmt.body);
    forwardOutsideNests(work, partition, stmt.otherwise);
  }
}

}  // namespace

void forwardResults(Workspace& work, Partition& partition) {
  forwardOutsideNests(work, partition, partition.kernel.body);
}

}  // namespace ndk::middle
