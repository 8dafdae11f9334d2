#include "compiler/schedule/accumulations.h"

#include <algorithm>
#include <map>

#include "compiler/schedule/loops.h"
#include "compiler/schedule/private_copies.h"
#include "compiler/schedule/reduce.h"
#include "compiler/schedule/reshape.h"

namespace ndk::schedule {
namespace {

using namespace ir;
using Sites = std::set<SiteId>;

/// Each group costs a pass over the inputs; beyond this many, atomics serve where they may.
constexpr std::size_t kMaxOptionalGroups = 3;
constexpr std::int64_t kMaxBinBytes = 32 * 1024;
constexpr std::int64_t kMaxCpuBinBytes = 1024 * 1024;
constexpr std::int64_t kMaxBytesOfCopies = 60 * 1024 * 1024;

bool meets(const Stmt& stmt) { return stmt.kind == StmtKind::Accumulate && stmt.acrossItems; }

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
    if (meets(stmt)) earlier_[stmt.array].insert(&stmt);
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
  Grouper(Workspace& work, const Nest& nest, std::set<ArrayId> excluded)
      : work_(work), changing_(declaredIn(nest.body)), mixed_(std::move(excluded)) {
    for (const Dimension& axis : nest.axes) counters_.insert(axis.index);
    forEachStmt(nest.body, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::For) counters_.insert(stmt.results[0]);
      if (!stmt.isAccess()) return;
      const auto group = meets(stmt) ? groupOf(stmt) : std::nullopt;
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
  tidy(work, body);
}

/// A nest that does only the accumulations of `group`, with all that it keeps apart as axes.
std::optional<Nest> extract(Workspace& work, const Nest& nest, const Group& group) {
  Nest part = nest;
  part.purpose = "a separate pass for the sums into " + work[group.indices.begin()->first].name;
  const bool needsChecks =
      anyStmt(nest.body, [](const Stmt& stmt) { return stmt.isLoop() && stmt.label != 0; });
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
      (readsOwnWrites(nest.body) && std::ranges::any_of(arraysWritten(nest.body), isStale))) {
    return std::nullopt;
  }
  while (!canReduce(part, group.sites)) {
    if (!promoteLoop(work, part)) return std::nullopt;
  }
  part.body = freshCopy(work.context, part.body);
  return part;
}

/// The group to be reduced in the kernel's own launch: the one that keeps the fewest axes apart.
std::optional<Group> takeRider(const Nest& nest, std::vector<Group>& groups) {
  auto best = groups.end();
  for (auto group = groups.begin(); group != groups.end(); ++group) {
    if (!canReduce(nest, group->sites)) continue;
    if (best == groups.end() || group->kept.size() < best->kept.size()) best = group;
  }
  if (best == groups.end()) return std::nullopt;
  Group rider = std::move(*best);
  groups.erase(best);
  return rider;
}

std::set<ArrayId> arraysMetAt(const Block& body, const std::function<bool(const Stmt&)>& test) {
  std::set<ArrayId> arrays;
  forEachStmt(body, [&](const Stmt& stmt) {
    if (meets(stmt) && test(stmt)) arrays.insert(stmt.array);
  });
  return arrays;
}

/// On a CPU, larger bins are copied too if each thread has an item for every 4 bytes of its copy.
/// With fewer, clearing and combining the copies would cost more than atomics, which seldom meet.
Expr mostBinBytes(Workspace& work, const Nest& nest) {
  if (work.isGpu()) return work.integer(kMaxBinBytes);
  const Expr ofAllCopies = min(work.itemCount(nest.axes) * 4, kMaxBytesOfCopies);
  return max(ofAllCopies / work.processors(), kMaxCpuBinBytes);
}

}  // namespace

std::vector<Nest> resolveAccumulations(Workspace& work, Nest nest) {
  if (!anyStmt(nest.body, meets)) return {std::move(nest)};
  const std::set<ArrayId> ordered = OrderFinder(work, nest.body).arrays;
  Sites repeatable = repeatableSites(work.request.kernel);
  forEachStmt(nest.body, [&](const Stmt& stmt) {
    if (meets(stmt) && ordered.contains(stmt.array)) repeatable.erase(stmt.site);
  });
  if (!nest.blockShape.empty()) {
    const auto mustRepeat = [&](const Stmt& s) { return meets(s) && repeatable.contains(s.site); };
    if (!anyStmt(nest.body, mustRepeat)) return {std::move(nest)};
    work.remark(SiteId::None,
                "@block is not followed: a float sum needs threads of its own choosing");
    nest.blockShape.clear();
  }
  std::vector<Group> groups = Grouper(work, nest, ordered).groups();
  if (groups.size() > kMaxOptionalGroups) {
    std::erase_if(groups, [&](const Group& group) {
      return !group.kept.empty() &&
             std::ranges::none_of(group.sites, [&](SiteId s) { return repeatable.contains(s); });
    });
  }
  std::optional<Group> rider = takeRider(nest, groups);

  std::vector<Nest> nests;
  for (const Group& group : groups) {
    std::optional<Nest> part = extract(work, nest, group);
    if (!part) continue;
    appendNests(nests, reduce(work, std::move(*part), group.sites));
    removeIf(work, nest.body,
             [&](const Stmt& s) { return meets(s) && group.sites.contains(s.site); });
  }

  const auto isLeft = [&](const Stmt& stmt) { return !rider || !rider->sites.contains(stmt.site); };
  for (const ArrayId array : arraysMetAt(nest.body, isLeft)) {
    if (rider && rider->indices.contains(array)) rider.reset();
  }
  const auto mustRepeat = [&](const Stmt& s) { return isLeft(s) && repeatable.contains(s.site); };
  const std::vector<ArrayId> bins = smallBins(work, nest);
  const auto isBin = [&](const Stmt& s) {
    return isLeft(s) && std::ranges::count(bins, s.array) != 0;
  };
  const bool hasBins = !arraysMetAt(nest.body, isBin).empty();
  if (!arraysMetAt(nest.body, mustRepeat).empty() || (hasBins && !work.isGpu())) {
    const auto isCopied = [&](const Stmt& s) {
      return repeatable.contains(s.site) || !isLeft(s) || isBin(s);
    };
    appendNests(nests, privatise(work, std::move(nest), isCopied));
  } else if (rider || hasBins) {
    appendNests(nests, reduce(work, std::move(nest), rider ? rider->sites : Sites{}));
  } else if (!nest.body.empty()) {
    nests.push_back(std::move(nest));
  }
  return nests;
}

std::vector<ArrayId> smallBins(Workspace& work, const Nest& nest) {
  std::map<ArrayId, Combine> combines;
  std::set<ArrayId> mixed;
  forEachStmt(nest.body, [&](const Stmt& stmt) {
    if (!stmt.isAccess()) return;
    if (!meets(stmt) || combines.emplace(stmt.array, stmt.combine).first->second != stmt.combine) {
      mixed.insert(stmt.array);
    }
  });
  std::vector<ArrayId> bins;
  Expr bytes = work.integer(0);
  for (const auto& [array, combine] : combines) {
    const Type type = work[array].type;
    if (mixed.contains(array) || isComplex(type) || !work.assume.isInformed()) continue;
    const Expr total = bytes + work.elementCount(array) * sizeOf(computeTypeOf(type));
    if (!work.assume.require(le(total, mostBinBytes(work, nest)))) continue;
    bytes = total;
    bins.push_back(array);
  }
  return bins;
}

void makeAccumulationsAtomic(Workspace& work, Block& body) {
  forEachStmt(body, [&](Stmt& stmt) {
    if (!meets(stmt)) return;
    work.remark(stmt.site, "accumulated by an atomic for each update");
    stmt = makeAtomic({}, elementOf(stmt), stmt.combine,
                      {convert(stmt.operands[0], work[stmt.array].type)});
  });
}

}  // namespace ndk::schedule
