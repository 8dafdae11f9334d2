#include "compiler/partition/widen_totals.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/partition/make_parts.h"
#include "compiler/plan/long_sums.h"
#include "compiler/transform/shadow_outputs.h"
#include "compiler/transform/widen_local_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool differInConstant(const Stmt& a, const Stmt& b) {
  return !std::ranges::equal(a.indices, b.indices, [](Expr first, Expr second) {
    return first == second || !first.integer() || !second.integer();
  });
}

/// True if `loop` can keep the element of `store` in a variable, whose sum is made in blocks: the
/// index stays the same, and no other index may name that element.
bool canCarry(const Stmt& loop, const Stmt& store) {
  ExprSet changing = declaredIn(loop.body);
  changing.insert(loop.results.begin(), loop.results.end());
  return !mentionsAny(store.indices, changing) && !anyStmt(loop.body, [&](const Stmt& other) {
    return other.array == store.array && other.indices != store.indices &&
           !differInConstant(other, store);
  });
}

/// Leaves out the arrays that passes have added, whose updates are theirs to order.
std::map<ArrayId, Type> shadowTypes(Workspace& work, const Kernel& kernel, Stage& code,
                                    const LoopTest& isOfHost) {
  std::map<ArrayId, Type> types;
  for (const ArrayId id : arraysWritten(code.body)) {
    if (static_cast<std::size_t>(id) >= work.request.kernel.arrays.size()) continue;
    const Type type = typeThrough(work, code, id, isOfHost);
    if (sizeOf(type) > sizeOf(kernel[id].type)) types[id] = type;
  }
  return types;
}

void addShadow(Workspace& work, Partition& partition, ArrayId id, Type type) {
  const ArrayId shadow = partition.addStandIn(work, id, type);
  redirect(work, partition.kernel.body, id, shadow);
  // An update that must round has become a load and a store. Each needs a site of its own.
  std::set<SiteId> sites;
  expandStmts(partition.kernel.body, [&](Stmt stmt, Block& out) {
    if (stmt.array != shadow || sites.insert(stmt.site).second)
      return out.push_back(std::move(stmt));
    Block code{std::move(stmt)};
    partition.renewSites(work, code);
    append(out, std::move(code));
  });
  if (partition[id].space != Space::Local)
    append(partition.kernel.body, partition.copyCode(work, id, shadow));
}

}  // namespace

void widenSharedSums(Workspace& work, Partition& partition) {
  Kernel& kernel = partition.kernel;
  const HostCode host = hostCodeOf(work, kernel);
  // Moving the body leaves its statements where they are.
  Stage code{.body = std::move(kernel.body)};
  widenSumsThrough(work, kernel.arrays, code, [&](const Stmt& loop, const Stmt& update) {
    return host.loops.contains(&loop) ||
           (host.locals.contains(update.array) && !canCarry(loop, update));
  });
  kernel.body = std::move(code.body);
}

void widenTotals(Workspace& work, Partition& partition) {
  Kernel& kernel = partition.kernel;
  const HostCode host = hostCodeOf(work, kernel);
  if (host.loops.empty()) return;
  Stage code{.body = std::move(kernel.body)};
  const std::map<ArrayId, Type> types =
      shadowTypes(work, kernel, code, [&](const Stmt& loop) { return host.loops.contains(&loop); });
  kernel.body = std::move(code.body);
  for (const auto& [id, type] : types) addShadow(work, partition, id, type);
}

}  // namespace ndk::middle
