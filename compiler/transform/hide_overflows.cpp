#include "compiler/transform/hide_overflows.h"

#include <functional>

#include "compiler/analysis/safety/host.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr auto kLargest = static_cast<std::int64_t>(safety::kMaxSize);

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
    if (agrees.is(1) || !isSizeExpr(node) || ofShapes.contains(node)) return node;
    // The later steps of a hash overflow by chance, and must not each double the variants.
    if (anyNode(node, isOpaque)) return opaque(node);
    return host.asInKernel(node) == node || work.assume.require(agrees) ? node : opaque(node);
  });
  mapUses(kernel.body, std::ref(hide));
}

}  // namespace ndk::middle
