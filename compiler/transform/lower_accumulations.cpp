#include "compiler/transform/lower_accumulations.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "compiler/analysis/loops.h"
#include "compiler/plan/bins.h"
#include "compiler/transform/parallelise_loops.h"
#include "compiler/transform/private_copies.h"
#include "compiler/transform/reduce_axes.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

using Sites = std::set<SiteId>;

/// Each group costs a pass over the inputs; beyond this many, atomics serve where they may.
constexpr std::size_t kMaxOptionalGroups = 3;

/// Accumulations whose elements are told apart by the same axes or loop counters.
struct Group {
  ExprSet kept;
  /// For each array, its indices, with null for those that are the same for every item.
  std::map<ArrayId, std::vector<Expr>> indices;
  Sites sites;
};

/// The accumulations whose bits the language promises to repeat: those that round, and whose
/// indices as written are constants, axes and loop counters.
Sites repeatableSites(const Kernel& kernel) {
  ExprSet counters;
  for (const Axis& axis : kernel.axes) counters.insert(axis.index);
  Sites sites;
  forEachStmt(kernel.body, [&](const Stmt& stmt) {
    const auto readsData = [&](Expr bound) {
      return anyNode(
          bound, [&](Expr node) { return node.op() == Op::Variable && !counters.contains(node); });
    };
    if (stmt.kind == StmtKind::For && std::ranges::none_of(stmt.operands, readsData))
      counters.insert(stmt.results[0]);
    if (stmt.kind != StmtKind::Accumulate || stmt.combine > Combine::Mul) return;
    const auto isBare = [&](Expr index) {
      while (index.op() == Op::Convert) index = index[0];
      return index.isLaunchInvariant() || counters.contains(index);
    };
    if (isFloat(partOf(kernel[stmt.array].type)) && std::ranges::all_of(stmt.indices, isBare)) {
      sites.insert(stmt.site);
    }
  });
  return sites;
}

/// Finds the arrays whose accumulations cannot be held back until the items end, because an item
/// may go on to read the element, store to it, or update it with another operator.
class OrderFinder {
 public:
  OrderFinder(Workspace& work, const Block& body) : work_(work), changing_(declaredIn(body)) {
    forEachStmt(body, [&](const Stmt& stmt) {
      // In a loop, a statement also follows those below it.
      if (stmt.isLoop()) {
        forEachStmt(stmt.body, [&](const Stmt& inner) { note(inner); });
      }
      if (stmt.isAccess() && dependsOnEarlier(stmt)) arrays.insert(stmt.array);
      note(stmt);
    });
  }

  std::set<ArrayId> arrays;

 private:
  void note(const Stmt& stmt) {
    if (stmt.contends) earlier_[stmt.array].insert(&stmt);
  }

  bool dependsOnEarlier(const Stmt& access) {
    const bool onlyUpdates = access.kind >= StmtKind::Accumulate && access.results.empty();
    return std::ranges::any_of(earlier_[access.array], [&](const Stmt* update) {
      return !(onlyUpdates && access.combine == update->combine) && !areApart(access, *update);
    });
  }

  bool areApart(const Stmt& a, const Stmt& b) {
    for (std::size_t dim = 0; dim < a.indices.size(); ++dim) {
      const SplitIndex x = work_.algebra.split(a.indices[dim]);
      const SplitIndex y = work_.algebra.split(b.indices[dim]);
      if (x.base == y.base && x.constant != y.constant && !mentionsAny(x.base, changing_)) {
        return true;
      }
    }
    return false;
  }

  Workspace& work_;
  ExprSet changing_;
  std::map<ArrayId, std::set<const Stmt*>> earlier_;
};

class Grouper {
 public:
  Grouper(Workspace& work, const Stage& stage, std::set<ArrayId> excluded)
      : work_(work), changing_(declaredIn(stage.body)), mixed_(std::move(excluded)) {
    for (const Dimension& axis : stage.axes) counters_.insert(axis.index);
    forEachStmt(stage.body, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::For) counters_.insert(stmt.results[0]);
      if (!stmt.isAccess()) return;
      const auto group = stmt.contends ? groupOf(stmt) : std::nullopt;
      if (group) singles_.push_back(*group);
      // A plain update of an element would race with any other kind of access in the launch.
      if (!group) mixed_.insert(stmt.array);
    });
  }

  std::vector<Group> groups() {
    std::vector<Group> groups;
    std::map<SiteId, std::size_t> homes;
    for (const Group& single : singles_) {
      const auto& [array, indices] = *single.indices.begin();
      if (mixed_.contains(array)) continue;
      auto home = std::ranges::find_if(groups, [&](const Group& group) {
        const auto known = group.indices.find(array);
        return group.kept == single.kept &&
               (known == group.indices.end() || known->second == indices);
      });
      if (home == groups.end()) home = groups.insert(home, single);
      home->indices.emplace(array, indices);
      const SiteId site = *single.sites.begin();
      home->sites.insert(site);
      // The unrolled copies of one statement must stay together, as they are told apart by site.
      const auto position = static_cast<std::size_t>(home - groups.begin());
      if (homes.emplace(site, position).first->second != position) {
        mixed_.insert(array);
        return this->groups();
      }
    }
    return groups;
  }

 private:
  std::optional<Group> groupOf(const Stmt& stmt) {
    Group group{.sites = {stmt.site}};
    std::vector<Expr>& indices = group.indices[stmt.array];
    for (const Expr index : stmt.indices) {
      if (!mentionsAny(index, counters_) && !mentionsAny(index, changing_)) {
        indices.emplace_back();
      } else if (const Expr counter = soleVariable(work_, index, counters_, changing_)) {
        indices.push_back(index);
        group.kept.insert(counter);
      } else {
        return std::nullopt;
      }
    }
    return group;
  }

  Workspace& work_;
  ExprSet changing_;
  ExprSet counters_;
  std::vector<Group> singles_;
  std::set<ArrayId> mixed_;
};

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

/// A stage that does only the accumulations of `group`, with all that it keeps apart as axes.
std::optional<Stage> extract(Workspace& work, const Stage& stage, const Group& group) {
  Stage part = stage;
  part.role = Role::SeparateSums;
  part.subject = work[group.indices.begin()->first].name;
  const bool needsChecks =
      anyStmt(stage.body, [](const Stmt& stmt) { return stmt.isLoop() && stmt.label != 0; });
  removeIf(work, part.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Assert) return !needsChecks;
    if (stmt.isWrite() && (work[stmt.array].space == Space::Local || !stmt.results.empty()))
      return false;
    return (stmt.isWrite() && !group.sites.contains(stmt.site)) || stmt.kind == StmtKind::Print;
  });
  const std::set<ArrayId> loaded = arraysLoaded(part.body);
  const auto isStale = [&](ArrayId id) {
    return work[id].space != Space::Local && loaded.contains(id);
  };
  const bool usesAtomics = contains(part.body, StmtKind::Atomic);
  if (usesAtomics ||
      (readsOwnWrites(stage.body) && std::ranges::any_of(arraysWritten(stage.body), isStale))) {
    return std::nullopt;
  }
  while (!canReduce(part, group.sites)) {
    if (!promoteLoop(work, part)) return std::nullopt;
  }
  part.body = freshCopy(work.context, part.body);
  return part;
}

/// The group to be reduced in the kernel's own launch: the one that keeps the fewest axes apart.
std::optional<Group> takeRider(const Stage& stage, std::vector<Group>& groups) {
  auto best = groups.end();
  for (auto group = groups.begin(); group != groups.end(); ++group) {
    if (!canReduce(stage, group->sites)) continue;
    if (best == groups.end() || group->kept.size() < best->kept.size()) best = group;
  }
  if (best == groups.end()) return std::nullopt;
  Group rider = std::move(*best);
  groups.erase(best);
  return rider;
}

std::set<ArrayId> arraysContended(const Block& body, const std::function<bool(const Stmt&)>& test) {
  std::set<ArrayId> arrays;
  forEachStmt(body, [&](const Stmt& stmt) {
    if (stmt.contends && test(stmt)) arrays.insert(stmt.array);
  });
  return arrays;
}

}  // namespace

std::vector<Stage> lowerAccumulations(Workspace& work, Stage stage) {
  if (!anyStmt(stage.body, &Stmt::contends)) return {std::move(stage)};
  const std::set<ArrayId> ordered = OrderFinder(work, stage.body).arrays;
  Sites repeatable = repeatableSites(work.request.kernel);
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.contends && ordered.contains(stmt.array)) repeatable.erase(stmt.site);
  });
  if (!stage.blockShape.empty()) {
    const auto mustRepeat = [&](const Stmt& s) {
      return s.contends && repeatable.contains(s.site);
    };
    if (!anyStmt(stage.body, mustRepeat)) return {std::move(stage)};
    work.remark({Remark::BlockShapeIgnored});
    stage.blockShape.clear();
  }
  std::vector<Group> groups = Grouper(work, stage, ordered).groups();
  if (groups.size() > kMaxOptionalGroups) {
    std::erase_if(groups, [&](const Group& group) {
      return !group.kept.empty() &&
             std::ranges::none_of(group.sites, [&](SiteId s) { return repeatable.contains(s); });
    });
  }
  std::optional<Group> rider = takeRider(stage, groups);

  std::vector<Stage> stages;
  for (const Group& group : groups) {
    std::optional<Stage> part = extract(work, stage, group);
    if (!part) continue;
    append(stages, reduce(work, std::move(*part), group.sites));
    removeIf(work, stage.body,
             [&](const Stmt& s) { return s.contends && group.sites.contains(s.site); });
  }

  const auto isLeft = [&](const Stmt& stmt) { return !rider || !rider->sites.contains(stmt.site); };
  for (const ArrayId array : arraysContended(stage.body, isLeft)) {
    if (rider && rider->indices.contains(array)) rider.reset();
  }
  const auto mustRepeat = [&](const Stmt& s) { return isLeft(s) && repeatable.contains(s.site); };
  const std::vector<ArrayId> bins = smallBins(work, stage);
  const auto isBin = [&](const Stmt& s) {
    return isLeft(s) && std::ranges::count(bins, s.array) != 0;
  };
  const bool hasBins = !arraysContended(stage.body, isBin).empty();
  if (!arraysContended(stage.body, mustRepeat).empty() || (hasBins && !work.isGpu())) {
    const auto isCopied = [&](const Stmt& s) {
      return repeatable.contains(s.site) || !isLeft(s) || isBin(s);
    };
    append(stages, privatise(work, std::move(stage), isCopied));
  } else if (rider || hasBins) {
    append(stages, reduce(work, std::move(stage), rider ? rider->sites : Sites{}));
  } else if (!stage.body.empty()) {
    stages.push_back(std::move(stage));
  }
  return stages;
}

}  // namespace ndk::middle
