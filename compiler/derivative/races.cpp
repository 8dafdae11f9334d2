#include "compiler/derivative/races.h"

#include <utility>

namespace ndk::derivative {
namespace {

using namespace ir;

/// Each writer of an element ORs a claim into it. That has bits of the item's number and their
/// complements, so a bit that is set in both halves shows that there were two items.
constexpr int kItemBits = 30;
constexpr std::int64_t kItemMask = (std::int64_t{1} << kItemBits) - 1;
constexpr std::int64_t kStoreBit = std::int64_t{1} << (2 * kItemBits);
constexpr std::int64_t kVaryingBit = kStoreBit * 2;
constexpr std::int64_t kMixer = 0x1E3779B97F4A7C15;

Expr claimOf(Expr item, Racer racer) {
  const Expr bits = item & kItemMask;
  return bits | (kItemMask - bits) * (kItemMask + 1) |
         ((racer.isStore ? kStoreBit : 0) | (racer.isConstant ? 0 : kVaryingBit));
}

Expr isHarmless(Expr claims) {
  const Expr upper = binary(Op::Shr, claims, claims.context().integer(kItemBits));
  return eq(claims & upper & kItemMask, 0) | eq(claims & kStoreBit, 0) |
         eq(claims & kVaryingBit, 0);
}

class RaceChecker {
 public:
  explicit RaceChecker(Draft& draft) : draft_(draft) {}

  /// `isRepeated` says that a plain loop lies between `block` and the axis around it.
  void run(Block& block, bool isRepeated = false) {
    for (Stmt& stmt : std::exchange(block, {})) {
      const bool isNest = draft_.isNest(stmt);
      if (stmt.kind == StmtKind::Allocate) depths_[stmt.array] = nests_.size();
      if (stmt.isAccess()) check(stmt, block);
      if (isNest) nests_.push_back({stmt.results[0], isRepeated, writersIn(stmt.body)});
      run(stmt.body, !isNest && (isRepeated || stmt.isLoop()));
      run(stmt.otherwise, isRepeated);
      if (isNest) {
        append(block, std::move(nests_.back().allocations));
        nests_.pop_back();
      }
      block.push_back(std::move(stmt));
    }
  }

 private:
  /// The writes to one array that may race.
  struct Writers {
    int count = 0;
    bool hasStore = false;
    ArrayId claims = ArrayId::None;
  };

  struct Axis {
    Expr index;
    bool isRepeated = false;
    std::map<ArrayId, Writers> writers;
    Block allocations;
  };

  std::map<ArrayId, Writers> writersIn(const Block& body) const {
    std::map<ArrayId, Writers> writers;
    forEachStmt(body, [&](const Stmt& stmt) {
      if (!stmt.isAccess() || !draft_.racing.contains(stmt.site)) return;
      ++writers[stmt.array].count;
      writers[stmt.array].hasStore |= draft_.racing.at(stmt.site).isStore;
    });
    return writers;
  }

  void check(const Stmt& access, Block& out) {
    const std::size_t depth = depths_[access.array];
    if (depth == nests_.size()) return;
    if (access.isAtomic() && !access.results.empty()) {
      throw Refusal{
          draft_.rangeOf(access),
          "the derivative needs this atomic's result, which depends on the order of the items",
          "hand out slots in a plain loop, as in `if (keep(i)) y(count++) = x(i);`, which is also "
          "fast"};
    }
    if (!draft_.racing.contains(access.site)) return;
    for (std::size_t axis = depth; axis < nests_.size(); ++axis) {
      if (needsClaims(axis, access.array)) claim(access, depth, axis, out);
    }
  }

  /// The claims of an axis also tell apart the items of the axes around it, up to a plain loop.
  bool needsClaims(std::size_t axis, ArrayId array) const {
    const Writers& writers = nests_[axis].writers.at(array);
    return writers.hasStore && (axis + 1 == nests_.size() || nests_[axis + 1].isRepeated ||
                                nests_[axis + 1].writers.at(array).count < writers.count);
  }

  void claim(const Stmt& access, std::size_t depth, std::size_t axis, Block& out) {
    std::size_t first = axis;
    while (first > depth && !nests_[first].isRepeated) --first;
    ArrayId& claims = nests_[axis].writers.at(access.array).claims;
    if (claims == ArrayId::None) {
      claims = draft_.addLocal("writer", Type::Int64, draft_[access.array].shape);
      nests_[first].allocations.push_back(makeAllocate(claims));
    }
    Expr item = draft_.integer(0);
    for (std::size_t k = first; k <= axis; ++k) item = item * kMixer + nests_[k].index;
    const Expr own = claimOf(item, draft_.racing.at(access.site));
    const Expr old = draft_.newIndex("writer");
    out.push_back(makeAtomic(old, {claims, access.indices, access.site}, Combine::Or, {own}));
    out.push_back(makeAssert(isHarmless(old | own), draft_.siteAt(access.site)));
    draft_[out.back().site].message =
        "several items store to one element, so its derivative is not defined";
  }

  Draft& draft_;
  std::vector<Axis> nests_;
  std::map<ArrayId, std::size_t> depths_;
};

}  // namespace

void ruleOutRaces(Draft& draft) { RaceChecker(draft).run(draft.kernel.body); }

}  // namespace ndk::derivative
