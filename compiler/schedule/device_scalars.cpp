#include "compiler/schedule/device_scalars.h"

#include <algorithm>

#include "compiler/ir/traverse.h"

namespace ndk::schedule {
namespace {

using namespace ir;
using safety::Settlement;

bool isFetchedToBind(const Kernel& kernel, Expr scalar) {
  const auto uses = [&](Expr size) { return mentions(size, scalar); };
  const auto inAxis = [&](const Axis& axis) {
    return uses(axis.begin) || uses(axis.end) || uses(axis.step);
  };
  const auto inShape = [&](const Array& array) { return std::ranges::any_of(array.shape, uses); };
  return std::ranges::any_of(kernel.axes, inAxis) || std::ranges::any_of(kernel.arrays, inShape);
}

bool knowsWhereScalarsLie(const Request& request) {
  return request.target == rt::Target::Cuda && request.call != nullptr && !request.aheadOfTime;
}

bool liesOnDevice(const Request& request, Expr scalar) {
  if (request.tuning.contains("device_scalars")) return request.target != rt::Target::Interp;
  return knowsWhereScalarsLie(request) &&
         request.call->fact({rt::SizeOp::OnDevice, scalar.tag()}) != 0;
}

void guardPlaces(Request& request) {
  ExprSet seen;
  const auto guard = [&](Expr node) {
    if (node.op() != Op::Scalar || isFloat(partOf(node.type()))) return;
    const Expr onDevice = node.context().size(rt::SizeOp::OnDevice, node.tag());
    request.guards.push_back(eq(onDevice, request.call->fact(onDevice.sizeLeaf()) != 0 ? 1 : 0));
  };
  forEachStmt(request.kernel.body, [&](const Stmt& stmt) {
    forEachUse(stmt, [&](Expr use) { forEachNode(use, seen, guard); });
  });
}

/// One launch check can stand for many indices, so all that rest on any are checked again.
void checkInKernel(const Kernel& kernel, safety::Facts& facts) {
  forEachStmt(kernel.body, [&](const Stmt& stmt) {
    if (!stmt.isAccess()) return;
    for (safety::IndexFacts& index : facts.sites[static_cast<std::size_t>(stmt.site)].indices) {
      if (index.settlement == Settlement::Proved || index.settlement == Settlement::Unchecked)
        continue;
      index.settlement = Settlement::InKernel;
      index.safeWhen = {};
    }
  });
}

}  // namespace

bool needsFetch(const Request& request, Expr expr) {
  return anyNode(expr, [&](Expr node) {
    return node.op() == Op::Scalar && !isFloat(partOf(node.type())) &&
           liesOnDevice(request, node) && !isFetchedToBind(request.kernel, node);
  });
}

void avoidFetches(Request& request, safety::Facts& facts) {
  if (knowsWhereScalarsLie(request)) guardPlaces(request);
  for (Expr& overwritten : facts.overwritten) {
    if (overwritten && needsFetch(request, overwritten)) overwritten = {};
  }
  const auto dropped = std::erase_if(facts.launchChecks, [&](const safety::LaunchCheck& check) {
    return needsFetch(request, check.holds);
  });
  if (dropped != 0) checkInKernel(request.kernel, facts);
}

}  // namespace ndk::schedule
