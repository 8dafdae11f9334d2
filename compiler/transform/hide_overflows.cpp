#include "compiler/transform/hide_overflows.h"

#include <functional>

#include "compiler/analysis/safety/host.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr auto kLargest = static_cast<std::int64_t>(safety::kMaxSize);

ExprSet nodesOfBoundsAndIndices(const Block& body) {
  ExprSet nodes;
  forEachStmt(body, [&](const Stmt& stmt) {
    for (const Expr use : stmt.kind == StmtKind::For ? stmt.operands : stmt.indices)
      forEachNode(use, nodes, [](Expr) {});
  });
  return nodes;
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

Expr withoutOverflows(Workspace& work, Expr size) {
  safety::Host host(work.request.kernel);
  return Rewriter([&](Expr node) {
    const bool agrees = host.asInKernel(node) == node || work.assume.require(agreesOnHost(node));
    return agrees ? node : opaque(node);
  })(size);
}

void hideOverflows(Workspace& work, Kernel& kernel) {
  safety::Host host(kernel);
  // A call in which a shape overflows is refused.
  ExprSet ofShapes;
  for (const Array& array : kernel.arrays) {
    for (const Expr extent : array.shape) forEachNode(extent, ofShapes, [](Expr) {});
  }
  // A guard on a scalar has each call with a new value planned anew. The later steps of a hash
  // overflow by chance, and a guard on each would double the variants.
  const ExprSet planned = nodesOfBoundsAndIndices(kernel.body);
  const auto isWorthGuard = [&](Expr node) {
    return !anyNode(node, [&](Expr part) {
      return isOpaque(part) || (part.op() == Op::Scalar && !planned.contains(node));
    });
  };
  Rewriter hide([&](Expr node) {
    if (!node.isLaunchInvariant()) return node;
    const Expr agrees = agreesOnHost(node);
    if (agrees.is(1) || !isSizeExpr(node) || ofShapes.contains(node) ||
        host.asInKernel(node) == node)
      return node;
    return isWorthGuard(node) && work.assume.require(agrees) ? node : opaque(node);
  });
  mapUses(kernel.body, std::ref(hide));
}

}  // namespace ndk::middle
