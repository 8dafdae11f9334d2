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
    bool followsFusion = false;
    for (Stmt& stmt : block) {
      if (followsFusion && isScalarPart(stmt)) {
        addScalarPart(std::move(stmt), out);
        continue;
      }
      followsFusion = isNestPart(stmt) && joinsEarlier(stmt, out);
      if (!followsFusion) out.push_back(std::move(stmt));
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
    Block between(last.base(), out.end());
    Stmt after = makeScalarPart({});
    Obstacle obstacle =
        moveAside(between, fused, part, after) ? Obstacle() : Remark{Remark::CodeBetween};
    if (!obstacle) obstacle = fuse(fused.body.back(), second);
    if (obstacle) {
      work_.remark({.kind = Remark::NotFused, .site = second.site, .parts = {*obstacle}});
      return false;
    }
    work_.remark({Remark::Fused, second.site});
    out.erase(last.base() - 1, out.end());
    for (Stmt& scalar : between) {
      if (!scalar.body.empty()) addScalarPart(std::move(scalar), out);
    }
    out.push_back(std::move(fused));
    if (!after.body.empty()) out.push_back(std::move(after));
    return true;
  }

  /// Leaves in `between` what may run before the `first` nest, and moves the rest into `after`.
  /// Gives false if some of that cannot wait for the `second`.
  bool moveAside(Block& between, const Stmt& first, const Stmt& second, Stmt& after) const {
    for (Stmt& scalar : between) {
      Block early;
      for (Stmt& stmt : scalar.body) {
        const bool isEarly = mayPass(stmt, first) && mayPass(stmt, after);
        (isEarly ? early : after.body).push_back(std::move(stmt));
      }
      scalar.body = std::move(early);
    }
    return after.body.empty() || (mayPass(after, second) && !mayFail(work_, second));
  }

  static void addScalarPart(Stmt part, Block& out) {
    if (out.empty() || !isScalarPart(out.back()) || hasLoop(out.back().body) || hasLoop(part.body))
      return out.push_back(std::move(part));
    append(out.back().body, std::move(part.body));
  }

  /// True if `scalar` and the `nest` beside it may change places.
  bool mayPass(const Stmt& scalar, const Stmt& nest) const {
    return arraysBetween(scalar, nest).empty() && !touchesAny(nest, declaredIn({scalar})) &&
           !touchesAny(scalar, declaredIn({nest})) && !mayFail(work_, scalar) &&
           !anyStmt(scalar, [&](const Stmt& stmt) {
             return stmt.kind == StmtKind::Print || stmt.kind == StmtKind::Loop ||
                    stmt.kind == StmtKind::Exit ||
                    (stmt.kind == StmtKind::Allocate && touches(nest, stmt.array));
           });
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
