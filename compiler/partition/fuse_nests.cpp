#include "compiler/partition/fuse_nests.h"

#include <algorithm>

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/ir/whole_arrays.h"
#include "compiler/partition/flat_nest.h"
#include "compiler/plan/parts.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Bounds within this have differences that do not wrap.
constexpr std::int64_t kLargestBound = std::int64_t{1} << 61;

/// What to add to an index of `first` to get that of `second`; null if their lengths may differ.
Expr shiftBetween(Workspace& work, const Stmt& first, const Stmt& second) {
  if (first.operands == second.operands) return work.integer(0);
  const Expr shift = work.algebra.canonical(second.operands[0] - first.operands[0]);
  if (!first.operands[2].is(1) || !second.operands[2].is(1) || !shift.integer() ||
      work.algebra.canonical(endOf(second) - endOf(first)) != shift)
    return {};
  const auto isModest = [&](Expr bound) { return isWithin(work, bound, kLargestBound); };
  const std::array bounds{first.operands[0], endOf(first), second.operands[0], endOf(second)};
  return std::ranges::all_of(bounds, isModest) ? shift : Expr();
}

class Fuser {
 public:
  Fuser(Workspace& work, Partition& partition) : work_(work), kernel_(partition.kernel) {}

  void run(Block& block) {
    Block out;
    for (Stmt& stmt : block) {
      if (!isNestPart(stmt) || !joinsEarlier(stmt, out)) out.push_back(std::move(stmt));
    }
    block = std::move(out);
  }

 private:
  bool joinsEarlier(const Stmt& part, Block& out) {
    const auto last = std::find_if_not(out.rbegin(), out.rend(), isScalarPart);
    if (last == out.rend() || !isNestPart(*last)) return false;
    Stmt fused = *last;
    const Stmt& second = part.body.back();
    if (asSwap(kernel_, fused.body.back()) || asSwap(kernel_, second)) return false;
    const auto mayGoFirst = [&](const Stmt& scalar) { return mayPass(scalar, fused); };
    Obstacle obstacle =
        std::all_of(out.rbegin(), last, mayGoFirst) ? Obstacle() : Remark{Remark::CodeBetween};
    if (!obstacle) obstacle = fuse(fused.body.back(), second);
    if (obstacle) {
      work_.remark({.kind = Remark::NotFused, .site = second.site, .parts = {*obstacle}});
      return false;
    }
    work_.remark({Remark::Fused, second.site});
    Block between(last.base(), out.end());
    out.erase(last.base() - 1, out.end());
    for (Stmt& scalar : between) addScalarPart(std::move(scalar), out);
    out.push_back(std::move(fused));
    return true;
  }

  static void addScalarPart(Stmt part, Block& out) {
    if (out.empty() || !isScalarPart(out.back()) || hasLoop(out.back().body) || hasLoop(part.body))
      return out.push_back(std::move(part));
    append(out.back().body, std::move(part.body));
  }

  /// True if `scalar` may run before the `nest` that it follows.
  bool mayPass(const Stmt& scalar, const Stmt& nest) const {
    const std::vector<Expr> assigned = assignedBy(scalar);
    return arraysBetween(scalar, nest).empty() &&
           !touchesAny(nest, {assigned.begin(), assigned.end()}) && !mayFail(work_, scalar) &&
           !contains(scalar.body, StmtKind::Print) && !contains(scalar.body, StmtKind::Loop);
  }

  /// Adds the item of `second` to that of `first`. An obstacle leaves `first` unusable.
  Obstacle fuse(Stmt& first, Stmt second) {
    const std::optional<FlatNest> into = asFlatNest(work_, kernel_, first),
                                  from = asFlatNest(work_, kernel_, second);
    if (!into || !from) return Remark{Remark::NotFlat};
    if (into->axes.size() != from->axes.size()) return Remark{Remark::OtherItems};
    ExprMap indices;
    for (std::size_t k = 0; k < into->axes.size(); ++k) {
      const Expr shift = shiftBetween(work_, *into->axes[k], *from->axes[k]);
      if (!shift) return Remark{Remark::OtherItems};
      indices[from->axes[k]->results[0]] = into->axes[k]->results[0] + shift;
    }
    // A failure leaves made-up values, and one that those cause must not be reported in its place.
    if (mayFail(work_, first) && mayFail(work_, second)) return Remark{Remark::BothMayFail};
    std::set<SiteId> contending = into->contending;
    contending.insert(from->contending.begin(), from->contending.end());
    if (!isWorthFusing(into->item(), from->item(), into->axes.size(), !contending.empty()))
      return Remark{Remark::OwnPlans};

    const std::set<ArrayId> arrays = arraysBetween(first, second);
    substitute(from->item(), indices);
    append(into->item(), std::move(from->item()));
    const FlatNest both{into->axes, contending};
    for (const ArrayId array : arrays) {
      if (!both.keepsToOwnElements(work_, array))
        return obstacleAbout(Remark::CrossesItems, kernel_[array].name);
    }
    if (contending.empty()) return {};
    // A plain loop has no number under which to keep what contends.
    if (kernel_.nestOf(first) == 0) first.site = second.site;
    work_.facts.contending[kernel_.nestOf(first)] = contending;
    return {};
  }

  Workspace& work_;
  const Kernel& kernel_;
};

}  // namespace

void fuseNests(Workspace& work, Partition& partition) {
  Fuser fuser(work, partition);
  forEachHostBlock(partition.kernel.body, [&](Block& block) { fuser.run(block); });
}

}  // namespace ndk::middle
