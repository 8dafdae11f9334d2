#pragma once

#include <map>
#include <set>

#include "compiler/variant/workspace.h"

/// Sorts the accumulations at which items contend.
namespace ndk::middle {

using Sites = std::set<ir::SiteId>;

/// Accumulations whose elements are told apart by the same axes or induction variables, so that
/// one stage can reduce them all.
struct Bundle {
  ir::ExprSet kept;  ///< Those axes and variables.
  /// For each array, its indices, with null for those that are the same for every item.
  std::map<ir::ArrayId, std::vector<ir::Expr>> indices;
  Sites sites;
};

inline bool contendsAt(const ir::Stmt& stmt, const Sites& sites) {
  return stmt.contends && sites.contains(stmt.site);
}

/// The arrays whose accumulations cannot be put off until the items end, because an item may go on
/// to read the element, store to it, or update it with another operator.
std::set<ir::ArrayId> orderedArrays(Workspace& work, const ir::Block& body);

/// The accumulations whose results the language promises to repeat bit for bit: float sums and
/// products with plain indices, into arrays that are not `ordered`.
Sites repeatableSites(const Workspace& work, const ir::Block& body,
                      const std::set<ir::ArrayId>& ordered);

/// Leaves out the `excluded` arrays, and those with any write that belongs in no bundle.
std::vector<Bundle> bundlesOf(Workspace& work, const Stage& stage, std::set<ir::ArrayId> excluded);

/// True if the indices of the accumulations at `sites` depend on nothing but axes.
bool canReduce(const Stage& stage, const Sites& sites);

}  // namespace ndk::middle
