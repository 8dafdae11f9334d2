#include "compiler/partition/contract_locals.h"

#include <algorithm>
#include <map>

#include "compiler/partition/flat_nest.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool usesOneElement(Workspace& work, const FlatNest& nest, ArrayId array) {
  if (!nest.keepsToOwnElements(work, array)) return false;
  const Stmt* first = nullptr;
  return !anyStmt(nest.item(), [&](const Stmt& stmt) {
    if (stmt.array != array) return false;
    if (first == nullptr) first = &stmt;
    return stmt.indices != first->indices || std::ranges::any_of(stmt.indices, &Expr::isMutable) ||
           stmt.kind == StmtKind::Accumulate;
  });
}

void replaceByVariable(Workspace& work, Block& item, ArrayId id, const Array& array) {
  const Expr variable = work.context.mutableVariable(array.name, array.type);
  forEachStmt(item, [&](Stmt& stmt) {
    if (stmt.array != id) return;
    stmt = stmt.isWrite() ? makeAssign(variable, stmt.operands[0])
                          : makeLet(stmt.results[0], variable);
  });
  item.insert(item.begin(), makeLet(variable, work.context.integer(0, array.type)));
}

/// For each array, the one part that accesses it; or null if several do.
std::map<ArrayId, Stmt*> soleUsers(Block& body) {
  std::map<ArrayId, Stmt*> users;
  forEachStmt(body, [&](Stmt& part) {
    if (part.kind != StmtKind::Part) return;
    forEachStmt(part.body, [&](const Stmt& stmt) {
      if (stmt.isAccess() && users.try_emplace(stmt.array, &part).first->second != &part)
        users[stmt.array] = nullptr;
    });
  });
  return users;
}

}  // namespace

void contractLocals(Workspace& work, Partition& partition) {
  std::map<ArrayId, Stmt*> users = soleUsers(partition.kernel.body);
  forEachHostBlock(partition.kernel.body, [&](Block& block) {
    // A nest in a loop of its own would find what it left the time before.
    std::set<const Stmt*> nests;
    for (const Stmt& stmt : block) {
      if (isNestPart(stmt)) nests.insert(&stmt);
    }
    const auto contracts = [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::Allocate || !nests.contains(users[stmt.array])) return false;
      const std::optional<FlatNest> nest =
          asFlatNest(work, partition.kernel, users[stmt.array]->body.back());
      if (!nest || !usesOneElement(work, *nest, stmt.array)) return false;
      replaceByVariable(work, nest->item(), stmt.array, partition[stmt.array]);
      work.remark({Remark::InVariable, stmt.site, partition[stmt.array].name});
      return true;
    };
    for (Stmt& stmt : block) {
      if (isScalarPart(stmt)) std::erase_if(stmt.body, contracts);
    }
  });
}

}  // namespace ndk::middle
