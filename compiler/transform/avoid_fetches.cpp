#include "compiler/transform/avoid_fetches.h"

#include "compiler/variant/device_scalars.h"

namespace ndk::middle {
namespace {

using namespace ir;

using safety::Settlement;

/// Adds a guard on whether each integer scalar that the kernel uses lies on the device.
void guardLocations(Workspace& work) {
  const Request& request = work.request;
  ExprSet seen;
  const auto guard = [&](Expr node) {
    if (node.op() != Op::Scalar || isFloat(partOf(node.type()))) return;
    const Expr onDevice = node.context().size(rt::SizeOp::OnDevice, node.tag());
    work.assume.impose(eq(onDevice, request.call->fact(onDevice.sizeLeaf()) != 0 ? 1 : 0));
  };
  forEachStmt(request.kernel.body, [&](const Stmt& stmt) {
    forEachUse(stmt, [&](Expr use) { forEachNode(use, seen, guard); });
  });
}

/// One launch check can stand for many indices, so dropping any leaves to the kernel every index
/// that is not proved in range.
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

void avoidFetches(Workspace& work) {
  const Request& request = work.request;
  safety::Facts& facts = work.facts;
  if (knowsWhereScalarsLie(request)) guardLocations(work);
  for (Expr& overwritten : facts.overwritten) {
    if (overwritten && needsFetch(request, overwritten)) overwritten = {};
  }
  const auto dropped = std::erase_if(facts.launchChecks, [&](const safety::LaunchCheck& check) {
    return check.array != ArrayId::None && needsFetch(request, check.holds);
  });
  if (dropped != 0) checkInKernel(request.kernel, facts);
}

}  // namespace ndk::middle
