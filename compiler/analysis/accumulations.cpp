#include "compiler/analysis/accumulations.h"

#include <algorithm>
#include <optional>

#include "compiler/analysis/loops.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The accumulations that round, and whose indices as written are constants, axes and induction
/// variables.
Sites promisedSites(const Kernel& kernel) {
  ExprSet inductions;
  for (const Axis& axis : kernel.axes) inductions.insert(axis.index);
  Sites sites;
  forEachStmt(kernel.body, [&](const Stmt& stmt) {
    const auto readsData = [&](Expr bound) {
      return anyNode(bound, [&](Expr node) {
        return node.op() == Op::Variable && !inductions.contains(node);
      });
    };
    if (stmt.kind == StmtKind::For && std::ranges::none_of(stmt.operands, readsData))
      inductions.insert(stmt.results[0]);
    if (stmt.kind != StmtKind::Accumulate || stmt.combine > Combine::Mul) return;
    const auto isBare = [&](Expr index) {
      while (index.op() == Op::Convert) index = index[0];
      return index.isLaunchInvariant() || inductions.contains(index);
    };
    if (isFloat(partOf(kernel[stmt.array].type)) && std::ranges::all_of(stmt.indices, isBare)) {
      sites.insert(stmt.site);
    }
  });
  return sites;
}

class OrderFinder {
 public:
  OrderFinder(Workspace& work, const Block& body) : work_(work), changing_(declaredIn(body)) {
    visit(body);
  }

  std::set<ArrayId> arrays;

 private:
  void visit(const Block& block) {
    for (const Stmt& stmt : block) {
      // In a loop, a statement also follows those below it.
      if (stmt.isLoop()) forEachStmt(stmt.body, [&](const Stmt& inner) { note(inner); });
      if (stmt.isAccess() && dependsOnEarlier(stmt)) arrays.insert(stmt.array);
      note(stmt);
      auto other = stmt.otherwise.empty() ? decltype(earlier_)() : earlier_;
      visit(stmt.body);
      if (stmt.otherwise.empty()) continue;
      std::swap(other, earlier_);
      visit(stmt.otherwise);
      for (auto& [array, updates] : other) earlier_[array].merge(updates);
    }
  }

  void note(const Stmt& stmt) {
    if (stmt.contends) earlier_[stmt.array].insert(&stmt);
  }

  bool dependsOnEarlier(const Stmt& access) {
    const bool onlyUpdates = access.kind >= StmtKind::Accumulate && access.results.empty();
    return std::ranges::any_of(earlier_[access.array], [&](const Stmt* update) {
      return !(onlyUpdates && access.combine == update->combine) &&
             !areApart(work_, access, *update, changing_);
    });
  }

  Workspace& work_;
  ExprSet changing_;
  std::map<ArrayId, std::set<const Stmt*>> earlier_;
};

class Bundler {
 public:
  Bundler(Workspace& work, const Stage& stage, std::set<ArrayId> excluded)
      : work_(work), changing_(declaredIn(stage.body)), mixed_(std::move(excluded)) {
    for (const Dimension& axis : stage.axes) inductions_.insert(axis.index);
    forEachStmt(stage.body, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::For) inductions_.insert(stmt.results[0]);
      if (!stmt.isAccess()) return;
      const auto bundle = stmt.contends ? bundleOf(stmt) : std::nullopt;
      if (bundle) singles_.push_back(*bundle);
      // A plain update of an element would race with any other write in the launch. A load that
      // could see another item's update is a race already.
      if (!bundle && stmt.isWrite()) mixed_.insert(stmt.array);
    });
  }

  std::vector<Bundle> bundles() {
    std::vector<Bundle> bundles;
    std::map<SiteId, std::size_t> homes;
    for (const Bundle& single : singles_) {
      const auto& [array, indices] = *single.indices.begin();
      if (mixed_.contains(array)) continue;
      auto home = std::ranges::find_if(bundles, [&](const Bundle& bundle) {
        const auto known = bundle.indices.find(array);
        return bundle.kept == single.kept &&
               (known == bundle.indices.end() || known->second == indices);
      });
      if (home == bundles.end()) home = bundles.insert(home, single);
      home->indices.emplace(array, indices);
      const SiteId site = *single.sites.begin();
      home->sites.insert(site);
      // The unrolled copies of one statement must stay together, as they are told apart by site.
      const auto position = static_cast<std::size_t>(home - bundles.begin());
      if (homes.emplace(site, position).first->second != position) {
        mixed_.insert(array);
        return this->bundles();
      }
    }
    return bundles;
  }

 private:
  std::optional<Bundle> bundleOf(const Stmt& stmt) {
    Bundle bundle{.sites = {stmt.site}};
    std::vector<Expr>& indices = bundle.indices[stmt.array];
    for (const Expr index : stmt.indices) {
      if (!mentionsAny(index, inductions_) && !mentionsAny(index, changing_)) {
        indices.emplace_back();
      } else if (const Expr induction = soleVariable(work_, index, inductions_, changing_)) {
        indices.push_back(index);
        bundle.kept.insert(induction);
      } else {
        return std::nullopt;
      }
    }
    return bundle;
  }

  Workspace& work_;
  ExprSet changing_;
  ExprSet inductions_;
  std::vector<Bundle> singles_;  ///< One for each accumulation.
  std::set<ArrayId> mixed_;      ///< The arrays that no bundle may have.
};

}  // namespace

std::set<ArrayId> orderedArrays(Workspace& work, const Block& body) {
  return OrderFinder(work, body).arrays;
}

Sites repeatableSites(const Workspace& work, const Block& body, const std::set<ArrayId>& ordered) {
  Sites sites = promisedSites(work.request.kernel);
  forEachStmt(body, [&](const Stmt& stmt) {
    if (stmt.contends && ordered.contains(stmt.array)) sites.erase(stmt.site);
  });
  return sites;
}

std::vector<Bundle> bundlesOf(Workspace& work, const Stage& stage, std::set<ArrayId> excluded) {
  return Bundler(work, stage, std::move(excluded)).bundles();
}

bool canReduce(const Stage& stage, const Sites& sites) {
  const ExprSet changing = declaredIn(stage.body);
  return !anyStmt(stage.body, [&](const Stmt& stmt) {
    return contendsAt(stmt, sites) && mentionsAny(stmt.indices, changing);
  });
}

}  // namespace ndk::middle
