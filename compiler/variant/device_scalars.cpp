#include "compiler/variant/device_scalars.h"

#include <algorithm>

#include "compiler/ir/traverse.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isFetchedToBind(const Kernel& kernel, Expr scalar) {
  const auto uses = [&](Expr size) { return mentions(size, scalar); };
  const auto inAxis = [&](const Axis& axis) {
    return uses(axis.begin) || uses(axis.end) || uses(axis.step);
  };
  const auto inShape = [&](const Array& array) { return std::ranges::any_of(array.shape, uses); };
  return std::ranges::any_of(kernel.axes, inAxis) || std::ranges::any_of(kernel.arrays, inShape);
}

bool liesOnDevice(const Request& request, Expr scalar) {
  if (request.tuning.contains("device_scalars")) return request.target.kind != rt::Target::Interp;
  return knowsWhereScalarsLie(request) &&
         request.call->fact({rt::SizeOp::OnDevice, scalar.tag()}) != 0;
}

}  // namespace

bool knowsWhereScalarsLie(const Request& request) {
  return request.target.kind == rt::Target::Cuda && request.call != nullptr && !request.aheadOfTime;
}

bool needsFetch(const Request& request, Expr expr) {
  return anyNode(expr, [&](Expr node) {
    return node.op() == Op::Scalar && !isFloat(partOf(node.type())) &&
           liesOnDevice(request, node) && !isFetchedToBind(request.kernel, node);
  });
}

}  // namespace ndk::middle
