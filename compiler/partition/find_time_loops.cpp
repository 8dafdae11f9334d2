#include "compiler/partition/find_time_loops.h"

#include "compiler/analysis/trip_counts.h"
#include "compiler/partition/swap_buffers.h"
#include "compiler/stencil/time_tiling.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// True if the parameter lies in memory as a buffer would.
bool isLikeBuffer(Workspace& work, ArrayId id, const Array& array) {
  const int parameter = static_cast<int>(id);
  Expr holds = eq(work.context.size(rt::SizeOp::Misalignment, parameter), 0),
       span = work.integer(1);
  for (int dim = static_cast<int>(array.shape.size()); dim-- > 0; span = span * array.shape[dim])
    holds = holds & eq(work.context.size(rt::SizeOp::Stride, parameter, dim), span);
  return work.assume.require(holds);
}

/// The loop with the code of its parts in their place.
Stmt unwrapped(Stmt loop) {
  for (Stmt& stmt : std::exchange(loop.body, {})) {
    append(loop.body, stmt.kind == StmtKind::Part ? std::move(stmt.body) : Block{std::move(stmt)});
  }
  return loop;
}

/// Moves the allocation of `array` from a part of `block` into `loop`, if nothing else there uses
/// it.
void sinkAllocation(Block& block, Stmt& loop, ArrayId array) {
  const auto allocates = [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::Allocate && stmt.array == array;
  };
  if (anyStmt(block, [&](const Stmt& stmt) { return stmt.array == array && !allocates(stmt); }))
    return;
  for (Stmt& part : block) {
    const auto found = std::ranges::find_if(part.body, allocates);
    if (!isScalarPart(part) || found == part.body.end()) continue;
    loop.body.insert(loop.body.begin(), std::move(*found))->isZeroed = false;
    part.body.erase(found);
  }
}

class Finder {
 public:
  Finder(Workspace& work, Partition& partition) : work_(work), partition_(partition) {}

  void run() {
    forEachHostBlock(partition_.kernel.body, [&](Block& block) {
      for (Stmt& stmt : block) {
        if (stmt.kind == StmtKind::For && std::ranges::any_of(stmt.body, isNestPart))
          consider(block, stmt);
      }
    });
    for (const ArrayId array : unlikeBuffers_) standIn(work_, partition_, array);
  }

 private:
  void consider(Block& block, Stmt& stmt) {
    const auto isPlainPart = [](const Stmt& inner) {
      return isNestPart(inner) || isScalarPart(inner);
    };
    if (!std::ranges::all_of(stmt.body, isPlainPart)) return;
    Stmt loop = unwrapped(stmt);
    const Stencil stencil = findStencil(work_, partition_.kernel, loop);
    const Expr count = countOf(loop.operands[0], loop.operands[1], loop.operands[2]);
    if (const Obstacle obstacle = obstacleToTimeTiles(work_, partition_.kernel, stencil, count)) {
      if (loop.site != SiteId::None)
        work_.remark({.kind = Remark::NoTimeTiles, .site = loop.site, .parts = {*obstacle}});
      return;
    }
    std::erase(work_.remarks, Remark{Remark::HostLoop, loop.site});
    stmt = {.kind = StmtKind::Part, .isTimeLoop = true};
    for (const auto& [array, field] : stencil.fields) {
      if (field.need == Field::Need::Nowhere) {
        sinkAllocation(block, loop, array);
      } else if (field.isWritten && partition_[array].space == Space::Parameter &&
                 !isLikeBuffer(work_, array, partition_[array])) {
        unlikeBuffers_.insert(array);
      }
    }
    stmt.body.push_back(std::move(loop));
  }

  Workspace& work_;
  Partition& partition_;
  std::set<ArrayId> unlikeBuffers_;
};

}  // namespace

void findTimeLoops(Workspace& work, Partition& partition) { Finder(work, partition).run(); }

}  // namespace ndk::middle
