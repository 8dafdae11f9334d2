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

  void run(Block& block) {
    for (Stmt& stmt : std::exchange(block, {})) {
      const bool isNest = draft_.isNest(stmt);
      if (stmt.kind == StmtKind::Allocate) depths_[stmt.array] = nests_.size();
      if (stmt.isAccess()) check(stmt, block);
      if (isNest) nests_.push_back({stmt.results[0], {}});
      run(stmt.body);
      run(stmt.otherwise);
      if (isNest) {
        for (const auto& [array, claims] : nests_.back().claims)
          block.push_back(makeAllocate(claims));
        nests_.pop_back();
      }
      block.push_back(std::move(stmt));
    }
  }

 private:
  struct Axis {
    Expr index;
    std::map<ArrayId, ArrayId> claims;  ///< For each array that its items write.
  };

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
    if (draft_.racing.contains(access.site)) claim(access, depth, out);
  }

  void claim(const Stmt& access, std::size_t depth, Block& out) {
    const auto [claims, isNew] = nests_[depth].claims.try_emplace(access.array);
    if (isNew) claims->second = draft_.addLocal("writer", Type::Int64, draft_[access.array].shape);
    Expr item = draft_.integer(0);
    for (const Axis& axis : std::span(nests_).subspan(depth)) item = item * kMixer + axis.index;
    const Expr own = claimOf(item, draft_.racing.at(access.site));
    const Expr old = draft_.newIndex("writer");
    out.push_back(
        makeAtomic(old, {claims->second, access.indices, access.site}, Combine::Or, {own}));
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
