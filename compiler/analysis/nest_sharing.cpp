#include "compiler/analysis/nest_sharing.h"

#include <map>

#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;
using Accesses = std::vector<const Stmt*>;

/// Every thread along an inner axis repeats the code before it, which must not see their writes.
std::vector<const Stmt*> parallelLoopsFrom(const Workspace& work, const Stmt& nest) {
  const std::set<ArrayId> written = arraysWritten(nest.body);
  const auto isRepeatable = [&](const Stmt& before) {
    return !hasEffects(before) && !anyStmt(before, [&](const Stmt& stmt) {
      return stmt.kind == StmtKind::Allocate || stmt.kind == StmtKind::Exit || stmt.isLoop() ||
             (stmt.isAccess() && written.contains(stmt.array));
    });
  };
  std::vector<const Stmt*> loops;
  for (const Stmt* loop = &nest; isParallelLoop(work, *loop); loop = &loop->body.back()) {
    loops.push_back(loop);
    if (loop->body.empty() || !std::all_of(loop->body.begin(), loop->body.end() - 1, isRepeatable))
      break;
  }
  return loops;
}

std::map<ArrayId, Accesses> contendedArrays(const Workspace& work, const Stmt& nest) {
  std::map<ArrayId, Accesses> accesses;
  const std::set<ArrayId> outer = outerArraysWritten(nest.body);
  forEachStmt(nest.body, [&](const Stmt& stmt) {
    if (stmt.isAccess() && outer.contains(stmt.array)) accesses[stmt.array].push_back(&stmt);
  });
  std::erase_if(accesses, [&](const auto& array) {
    return std::ranges::none_of(array.second, [&](const Stmt* stmt) {
      return stmt->kind == StmtKind::Accumulate && work.facts[stmt->site].contendsInNest;
    });
  });
  return accesses;
}

bool isReduction(const Accesses& accesses, const ExprSet& changing) {
  return std::ranges::all_of(accesses, [&](const Stmt* stmt) {
    return stmt->kind == StmtKind::Accumulate && stmt->combine == accesses[0]->combine &&
           stmt->operands[0].type() == accesses[0]->operands[0].type() &&
           !mentionsAny(stmt->indices, changing);
  });
}

bool mayBeAtomic(const Workspace& work, const Stmt& nest, const Accesses& accesses) {
  const Type type = work[accesses[0]->array].type;
  if (isHalf(type)) return false;
  ExprSet data = declaredIn(nest.body);
  forEachStmt(nest.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::For) data.erase(stmt.results[0]);
  });
  return std::ranges::all_of(accesses, [&](const Stmt* stmt) {
    return stmt->kind != StmtKind::Accumulate || !dependsOnOrder(stmt->combine, type) ||
           mentionsAny(stmt->indices, data);
  });
}

}  // namespace

bool isParallelLoop(const Workspace& work, const Stmt& stmt) {
  if (stmt.kind != StmtKind::For || stmt.site == SiteId::None) return false;
  const std::optional<safety::AxisFacts>& axis = work.facts[stmt.site].axis;
  return axis && !axis->isSerial() && stmt.operands[2].is(1) && assignedBy(stmt).empty() &&
         !jumpsOut(stmt);
}

bool mayShareNests(const Workspace& work) {
  return work.isGpu() && std::ranges::any_of(work.facts.sites, [](const safety::SiteFacts& site) {
           return site.axis.has_value();
         });
}

NestSharing sharingOf(Workspace& work, const Stmt& nest) {
  NestSharing sharing{parallelLoopsFrom(work, nest)};
  if (sharing.axes.empty()) return sharing;
  const ExprSet changing = changingIn(nest);
  for (const auto& [array, accesses] : contendedArrays(work, nest)) {
    // A thread keeps its values of an axis only if that starts at the same one each time.
    const auto contends = [&](const Stmt* axis) {
      return mentionsAny(axis->operands[0], changing) ||
             !areSeparate(work, accesses, axis->results[0], changing);
    };
    if (isReduction(accesses, changing)) {
      sharing.reduced.insert(array);
    } else if (!mayBeAtomic(work, nest, accesses)) {
      std::erase_if(sharing.axes, contends);
    } else if (std::ranges::any_of(sharing.axes, contends)) {
      sharing.atomic.insert(array);
    }
  }
  return sharing;
}

bool isAroundNests(const Workspace& work, const Stmt& loop) {
  const Kernel& kernel = work.request.kernel;
  const bool isSerial = kernel.nestOf(loop) == 0 || work.facts[loop.site].axis->isSerial();
  return isSerial && kernel.hasNestIn(loop);
}

}  // namespace ndk::middle
