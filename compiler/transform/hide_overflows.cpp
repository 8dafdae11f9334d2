#include "compiler/transform/hide_overflows.h"

#include <functional>

#include "compiler/analysis/safety/host.h"
#include "compiler/variant/device_scalars.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr auto kLargest = static_cast<std::int64_t>(safety::kMaxSize);

/// Extents alone make no more than the elements or the items of a call, unless much is added.
bool mayGrowLarge(Expr size) {
  return anyNode(size, [](Expr node) {
    const std::int64_t value = node.integer().value_or(0);
    return node.op() == Op::Scalar || node.op() == Op::Shl || value > kNarrowLimit ||
           value < -kNarrowLimit;
  });
}

}  // namespace

Expr agreesOnHost(Expr size) {
  const Expr always = size.context().boolean(true);
  if (size.type() == Type::UInt64 && size.op() == Op::Mul)
    return le(size[0], kLargest) | le(size[1], kLargest);
  if (size.type() != Type::Int64 && size.type() != Type::UInt64) return always;
  const Expr fits = size.type() == Type::Int64 ? le(-kLargest, size) & le(size, kLargest) : always;
  switch (size.op()) {
    case Op::Neg:
    case Op::Add:
    case Op::Sub:
    case Op::Mul: return fits;
    case Op::Div:
    case Op::FloorDiv: return size[1].integer().value_or(0) > 0 ? always : fits;
    case Op::Shl: return le(0, size[1]) & lt(size[1], 63) & fits;
    case Op::Shr: return le(0, size[1]) & lt(size[1], 64);
    default: return always;
  }
}

void hideOverflows(Workspace& work, Kernel& kernel) {
  safety::Host host(kernel);
  // A call in which a shape overflows is refused.
  ExprSet ofShapes;
  for (const Array& array : kernel.arrays) {
    for (const Expr extent : array.shape) forEachNode(extent, ofShapes, [](Expr) {});
  }
  Rewriter hide([&](Expr node) {
    if (!node.isLaunchInvariant()) return node;
    const Expr agrees = agreesOnHost(node);
    if (agrees.is(1) || !isSizeExpr(node) || ofShapes.contains(node) || !mayGrowLarge(node) ||
        host.asInKernel(node) == node || work.assume.require(agrees))
      return node;
    // No guard can ask about a scalar on the device, but then no plan rests on its value either.
    if (needsFetch(work.request, node) && !work.assume.require(~agrees)) return node;
    return bitcast(bitcast(node, Type::Float64), node.type());
  });
  mapUses(kernel.body, std::ref(hide));
}

}  // namespace ndk::middle
