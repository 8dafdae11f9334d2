#include "compiler/transform/lower_accumulations.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "compiler/analysis/accumulations.h"
#include "compiler/analysis/loops.h"
#include "compiler/plan/bins.h"
#include "compiler/plan/reductions.h"
#include "compiler/transform/parallelise_loops.h"
#include "compiler/transform/private_copies.h"
#include "compiler/transform/reduce_axes.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// True if an item may load something that it has written.
bool readsOwnWrites(const Block& body) {
  std::set<ArrayId> written;
  return anyStmt(body, [&](const Stmt& stmt) {
    if (stmt.isLoop()) written.merge(arraysWritten(stmt.body));
    if (stmt.isWrite()) written.insert(stmt.array);
    return stmt.isAccess() && !stmt.results.empty() && written.contains(stmt.array);
  });
}

void removeIf(Workspace& work, Block& body, const std::function<bool(const Stmt&)>& test) {
  expandStmts(body, [&](Stmt stmt, Block& out) {
    if (!test(stmt)) out.push_back(std::move(stmt));
  });
  simplify(work, body);
}

/// True if a launch of `part`, ahead of `stage`, would repeat an atomic, miss a write, or
/// change what `stage` reads.
bool dependsOnRest(const Workspace& work, const Stage& stage, const Stage& part) {
  const std::set<ArrayId> loaded = arraysLoaded(part.body);
  const auto isStale = [&](ArrayId id) {
    return work[id].space != Space::Local && loaded.contains(id);
  };
  const std::set<ArrayId> read = arraysLoaded(stage.body);
  const auto isRead = [&](ArrayId id) {
    return work[id].space != Space::Local && read.contains(id);
  };
  return contains(part.body, StmtKind::Atomic) ||
         std::ranges::any_of(arraysWritten(part.body), isRead) ||
         (readsOwnWrites(stage.body) && std::ranges::any_of(arraysWritten(stage.body), isStale));
}

/// A stage that does only the accumulations of `bundle`, with all that it keeps apart as axes.
std::optional<Stage> extract(Workspace& work, const Stage& stage, const Bundle& bundle) {
  Stage part = stage;
  part.role = Role::SeparateSums;
  part.subject = work[bundle.indices.begin()->first].name;
  // The main stage reports failures; this one needs checks only to leave loops.
  const bool needsChecks =
      anyStmt(stage.body, [](const Stmt& stmt) { return stmt.isLoop() && stmt.label != 0; });
  removeIf(work, part.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Assert) return !needsChecks;
    if (stmt.isWrite() && (work[stmt.array].space == Space::Local || !stmt.results.empty()))
      return false;
    return (stmt.isWrite() && !bundle.sites.contains(stmt.site)) || stmt.kind == StmtKind::Print;
  });
  if (dependsOnRest(work, stage, part)) return std::nullopt;
  while (!canReduce(part, bundle.sites)) {
    if (!promoteLoop(work, part)) return std::nullopt;
  }
  part.body = freshCopy(work.context, part.body);
  return part;
}

/// The sites of `bundle`, or none if other accumulations in `stage` contend for its arrays.
Sites exclusiveSites(const Stage& stage, const Bundle& bundle) {
  const bool isShared = anyStmt(stage.body, [&](const Stmt& stmt) {
    return stmt.contends && !bundle.sites.contains(stmt.site) &&
           bundle.indices.contains(stmt.array);
  });
  return isShared ? Sites() : bundle.sites;
}

/// Reduces the `own` sites of `stage`. If any other must repeat, or updates bins on a CPU, they all
/// go to private copies instead. Bins on a GPU need the items as loops, for a block to share.
std::vector<Stage> lowerInPlace(Workspace& work, Stage stage, const Sites& own,
                                const Sites& repeatable) {
  const auto bins = anyStmt(stage.body, &Stmt::isOfProduct) && work.isGpu()
                        ? std::vector<ArrayId>()
                        : smallBins(work, stage);
  const auto isLeft = [&](const Stmt& s) { return s.contends && !own.contains(s.site); };
  const auto mustRepeat = [&](const Stmt& s) { return isLeft(s) && repeatable.contains(s.site); };
  const auto isBin = [&](const Stmt& s) {
    return isLeft(s) && std::ranges::count(bins, s.array) != 0;
  };
  const bool hasBins = anyStmt(stage.body, isBin);
  if (anyStmt(stage.body, mustRepeat) || (hasBins && !work.isGpu())) {
    return makePrivateCopies(work, std::move(stage), [&](const Stmt& s) {
      return contendsAt(s, own) || mustRepeat(s) || isBin(s);
    });
  }
  if (!own.empty() || hasBins) return reduceAxes(work, std::move(stage), own);
  if (stage.body.empty()) return {};
  return {std::move(stage)};
}

}  // namespace

std::vector<Stage> lowerAccumulations(Workspace& work, Stage stage) {
  if (!anyStmt(stage.body, &Stmt::contends)) return {std::move(stage)};
  const std::set<ArrayId> ordered = orderedArrays(work, stage.body);
  const Sites repeatable = repeatableSites(work, stage.body, ordered);
  if (!stage.blockShape.empty()) {
    const auto mustRepeat = [&](const Stmt& stmt) { return contendsAt(stmt, repeatable); };
    if (!anyStmt(stage.body, mustRepeat)) return {std::move(stage)};
    work.remark({Remark::BlockShapeIgnored});
    stage.blockShape.clear();
  }
  std::vector<Bundle> bundles = bundlesOf(work, stage, ordered);
  dropOptionalBundles(bundles, repeatable);
  const std::optional<Bundle> own = takeOwnBundle(stage, bundles);

  std::vector<Stage> stages;
  for (const Bundle& bundle : bundles) {
    std::optional<Stage> part = extract(work, stage, bundle);
    if (!part) continue;
    append(stages, reduceAxes(work, std::move(*part), bundle.sites));
    removeIf(work, stage.body, [&](const Stmt& stmt) { return contendsAt(stmt, bundle.sites); });
  }
  const Sites sites = own ? exclusiveSites(stage, *own) : Sites();
  append(stages, lowerInPlace(work, std::move(stage), sites, repeatable));
  return stages;
}

}  // namespace ndk::middle
