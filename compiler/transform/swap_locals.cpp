#include "compiler/transform/swap_locals.h"

#include <map>

#include "compiler/ir/whole_arrays.h"
#include "compiler/transform/place_locals.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The sites of the nests that exchange each pair of arrays.
using Swaps = std::map<std::pair<ArrayId, ArrayId>, std::set<SiteId>>;

/// They are found in the kernel, where no pass has yet changed their form.
Swaps swapsInLoops(const Kernel& kernel) {
  Swaps swaps;
  for (const Stmt& outermost : kernel.body) {
    anyStmt(outermost, [&](const Stmt& stmt) {
      const std::optional<Stmt> swap = &stmt == &outermost ? std::nullopt : asSwap(kernel, stmt);
      if (swap) swaps[std::minmax(swap->array, swap->otherArray)].insert(stmt.site);
      return false;
    });
  }
  return swaps;
}

void join(Workspace& work, Block& block, Block::iterator first, Block::iterator second,
          const std::set<SiteId>& sites) {
  const ArrayId a = first->array, b = second->array;
  std::vector<Expr> shape = work[a].shape;
  shape.insert(shape.begin(), work.integer(2));
  const ArrayId both =
      work.addArray(work[a].name + "_" + work[b].name, work[a].type, Space::Local, shape);
  const Expr side = work.context.mutableVariable("side", Type::Int64);
  first->isZeroed = needsZeros(work, *first) || needsZeros(work, *second);
  first->array = both;
  block.erase(second);
  block.insert(first, makeLet(side, work.integer(0)));
  expandStmts(block, [&](Stmt stmt, Block& out) {
    if (stmt.isLoop() && sites.contains(stmt.site)) {
      work.remark({Remark::SwapsBuffers, stmt.site});
      return out.push_back(makeAssign(side, 1 - side));
    }
    if (stmt.isAccess() && (stmt.array == a || stmt.array == b)) {
      stmt.indices.insert(stmt.indices.begin(), stmt.array == a ? side : 1 - side);
      stmt.array = both;
    }
    out.push_back(std::move(stmt));
  });
}

void joinIn(Workspace& work, Block& block, const Swaps& swaps) {
  for (const auto& [pair, sites] : swaps) {
    const auto allocates = [&](const Stmt& stmt) {
      return stmt.kind == StmtKind::Allocate &&
             (stmt.array == pair.first || stmt.array == pair.second);
    };
    const auto first = std::ranges::find_if(block, allocates);
    const auto second =
        first == block.end() ? first : std::find_if(first + 1, block.end(), allocates);
    if (second != block.end()) join(work, block, first, second, sites);
  }
  for (Stmt& stmt : block) {
    joinIn(work, stmt.body, swaps);
    joinIn(work, stmt.otherwise, swaps);
  }
}

}  // namespace

void swapLocals(Workspace& work, Stage& stage) {
  const Swaps swaps = swapsInLoops(work.request.kernel);
  if (!swaps.empty()) joinIn(work, stage.body, swaps);
}

}  // namespace ndk::middle
