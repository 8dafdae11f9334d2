#include "compiler/derivative/tapes.h"

#include <algorithm>

#include "compiler/ir/algebra.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/size_builder.h"

namespace ndk::derivative {
namespace {

using namespace ir;

constexpr double kLikelyExtent = 1000;

/// A size that `value` never passes, upwards or downwards; or null.
Expr limitOf(Expr value, bool isUpper, const Loops& around) {
  if (isSizeExpr(value)) return value;
  const auto limit = [&](std::size_t k, bool isSameWay) {
    return limitOf(value[k], isUpper == isSameWay, around);
  };
  const Op op = value.op();
  if (op == Op::Variable) {
    const auto found = std::ranges::find_if(
        around, [&](const Stmt* loop) { return loop->results == std::vector{value}; });
    if (found == around.end()) return {};
    const std::vector<Expr>& range = (*found)->operands;
    return limitOf(range[2].is(1) == isUpper ? range[1] - range[2] : range[0], isUpper, around);
  }
  if (op == Op::Neg) return limit(0, false) ? -limit(0, false) : Expr();
  if (value.operands().size() != 2 || value.type() != Type::Int64) return {};
  const auto factor = value[1].integer();
  if (factor && (op == Op::Mul || op == Op::FloorDiv || op == Op::Div)) {
    const Expr scaled = limit(0, *factor > 0);
    return scaled ? binary(op, scaled, value[1]) : scaled;
  }
  if (factor.value_or(0) > 0 && (op == Op::Rem || op == Op::Mod))
    return isUpper ? value[1] - 1 : 1 - value[1];
  if (op != Op::Add && op != Op::Sub && op != Op::Min && op != Op::Max) return {};
  const Expr a = limit(0, true), b = limit(1, op != Op::Sub);
  if (a && b) return binary(op, a, b);
  return op == (isUpper ? Op::Min : Op::Max) ? (a ? a : b) : Expr();
}

std::optional<std::vector<Expr>> shapeOfTape(const Path& path, Loops around) {
  std::vector<Expr> shape;
  for (const Stmt* loop : path.loops()) {
    if (!shape.emplace_back(mostTripsOf(*loop, around))) return std::nullopt;
    around.push_back(loop);
  }
  return shape.size() <= kMaxRank ? std::optional(shape) : std::nullopt;
}

}  // namespace

Expr mostTripsOf(const Stmt& loop, const Loops& around) {
  if (loop.kind != StmtKind::For) return {};
  const Expr trips = tripsOf(loop);
  Expr most = limitOf(Algebra(trips.context()).canonical(trips), true, around);
  if (!most) most = limitOf(trips, true, around);
  return !most || isNaturalSize(most) ? most : max(most, 0);
}

Expr iterationOf(const Stmt& loop) {
  return loop.operands[2].is(1) ? loop.results[0] - loop.operands[0]
                                : loop.operands[0] - loop.results[0];
}

double likelySizeOf(std::span<const Expr> shape) {
  double size = 1;
  for (const Expr extent : shape)
    size *= extent.integer() ? static_cast<double>(*extent.integer()) : kLikelyExtent;
  return size;
}

std::optional<double> likelySizeOfTapes(const Stmt& stmt, ArrayId array, const Loops& around) {
  double size = 0;
  for (const Path& path : pathsTo({&stmt, 1}, array)) {
    if (path.access->results.empty()) continue;
    const auto shape = shapeOfTape(path, around);
    if (!shape) return std::nullopt;
    size += likelySizeOf(*shape);
  }
  return size;
}

void recordLoads(Draft& draft, ArrayId array, const Loops& around, Stmt& stmt, Stmt& forward,
                 Block& before) {
  std::unordered_map<Expr, Element> slots;
  for (const Path& path : pathsTo({&stmt, 1}, array)) {
    if (path.access->results.empty()) continue;
    const ArrayId tape =
        draft.addLocal(draft[array].name + "_saved", draft[array].type, *shapeOfTape(path, around));
    Element& slot = slots[path.access->results[0]] = draft.element(tape, {}, path.access->site);
    for (const Stmt* loop : path.loops()) slot.indices.push_back(iterationOf(*loop));
    // A test on floats may come out differently when it is made again.
    before.emplace_back(makeAllocate(tape)).isZeroed = path.loops() != path.around;
  }
  const auto slotOf = [&](const Stmt& access) {
    const auto found = access.results.empty() ? slots.end() : slots.find(access.results[0]);
    return found != slots.end() ? &found->second : nullptr;
  };
  for (Block* side : {&forward.body, &forward.otherwise}) {
    expandStmts(*side, [&](Stmt inner, Block& out) {
      const Element* slot = slotOf(out.emplace_back(std::move(inner)));
      if (slot != nullptr) out.push_back(makeStore(*slot, out.back().results[0]));
    });
  }
  for (Block* side : {&stmt.body, &stmt.otherwise}) {
    expandStmts(*side, [&](Stmt inner, Block& out) {
      if (const Element* slot = slotOf(inner)) inner = makeLoad(inner.results[0], *slot);
      if (inner.array != array) out.push_back(std::move(inner));
    });
  }
}

}  // namespace ndk::derivative
