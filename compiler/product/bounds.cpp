#include "compiler/product/bounds.h"

#include "compiler/analysis/loops.h"
#include "compiler/analysis/trip_counts.h"
#include "compiler/variant/device_scalars.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// With no steeper slope, a bound cannot overflow.
constexpr int kSteepestSlope = 1024;

struct Edge {
  Expr index;
  Expr first;
  Expr last;
};
using Box = std::vector<Edge>;

Box boxOf(Workspace& work, const Dimensions& dims) {
  Box box;
  for (const auto& [index, extent] : dims) box.push_back({index, work.integer(0), extent - 1});
  return box;
}

std::optional<std::int64_t> slopeOf(Workspace& work, Expr linear, Expr index) {
  const Expr stride = work.algebra.strideOf(linear, index);
  const auto slope = stride ? stride.integer() : std::nullopt;
  return slope > -kSteepestSlope && slope < kSteepestSlope ? slope : std::nullopt;
}

Expr greatestOf(Workspace& work, Expr linear, const Box& box) {
  ExprMap corner;
  for (const auto& [index, first, last] : box)
    corner[index] = slopeOf(work, linear, index) > 0 ? last : first;
  return work.algebra.canonical(substitute(linear, corner));
}

bool isLinear(Workspace& work, Expr expr, const Dimensions& dims) {
  if (expr.type() != Type::Int64) return false;
  ExprMap origin;
  for (const Dimension& dim : dims) {
    if (!slopeOf(work, expr, dim.index)) return false;
    origin[dim.index] = work.integer(0);
  }
  return isWithin(work, work.algebra.canonical(substitute(expr, origin)), kNarrowLimit);
}

void addOperands(Op op, Expr expr, std::vector<Expr>& operands) {
  if (expr.op() != op || expr.isLaunchInvariant()) return operands.push_back(expr);
  for (const Expr operand : expr.operands()) addOperands(op, operand, operands);
}

}  // namespace

void addConditions(Expr condition, std::vector<Expr>& conditions) {
  if (!condition.is(1)) addOperands(Op::And, condition, conditions);
}

Expr asBound(Workspace& work, Expr condition, const Dimensions& dims) {
  const Op op = condition.op();
  if ((op != Op::Lt && op != Op::Le) || !isLinear(work, condition[0], dims) ||
      !isLinear(work, condition[1], dims))
    return {};
  return work.algebra.canonical(condition[1] - condition[0] - (op == Op::Lt ? 1 : 0));
}

Block Cover::iteration(const Stmt& loop) const {
  Block body = loop.body;
  substitute(body, {{loop.results[0], induction}});
  for (const Expr condition : conditions) body = {makeIf(condition, std::move(body))};
  return body;
}

std::optional<Cover> coverOf(Workspace& work, const Stmt& loop, const Dimensions& around,
                             Expr index, Expr shift) {
  if (!loop.operands[2].is(1) || leavesEarly(loop)) return std::nullopt;
  if (!shift) shift = work.integer(0);
  std::array<std::vector<Expr>, 2> limits, ragged;
  addOperands(Op::Max, loop.operands[0], limits[0]);
  addOperands(Op::Min, endOf(loop), limits[1]);
  std::array<Expr, 2> range;
  for (const bool isEnd : {false, true}) {
    for (Expr limit : limits.at(isEnd)) {
      limit = work.algebra.canonical(limit + shift);
      if (!isSizeExpr(limit)) {
        if (!isLinear(work, limit, around)) return std::nullopt;
        ragged.at(isEnd).push_back(limit);
        const Expr most = greatestOf(work, isEnd ? limit : -limit, boxOf(work, around));
        limit = work.algebra.canonical(isEnd ? most : -most);
      }
      Expr& known = range.at(isEnd);
      known = known ? binary(isEnd ? Op::Min : Op::Max, known, limit) : limit;
    }
  }
  const Expr extent = countOf(range[0], range[1], work.integer(1)), value = range[0] + index;
  Cover cover{{index, extent}, value - shift};
  for (const Expr begin : ragged[0]) cover.conditions.push_back(le(begin, value));
  for (const Expr end : ragged[1]) cover.conditions.push_back(lt(value, end));
  Expr longest = extent;
  for (const Expr begin : limits[0]) {
    for (const Expr end : limits[1])
      longest = min(longest, greatestOf(work, end - begin, boxOf(work, around)));
  }
  cover.isMostlyIdle = !cover.conditions.empty() && !work.assume.prefer(le(extent, longest * 2));
  cover.longest = longest;
  return needsFetch(work.request, extent) ? std::nullopt : std::optional(cover);
}

TileRange tilesWithTerms(Workspace& work, const Product& product,
                         const std::array<Stretch, 2>& stretches, const Dimensions& dims,
                         int length) {
  const Expr extent = work.itemCount(dims), tiles = ceilDiv(extent, length), zero = work.integer(0);
  if (product.bounds.empty()) return {zero, tiles};
  Box box = boxOf(work, product.depth);
  for (const Side side : {kRows, kColumns}) {
    const auto [first, count] = stretches.at(side);
    box.push_back({product.sides.at(side)[0].index, first, first + count - 1});
  }
  std::erase_if(box, [&](const Edge& edge) { return edge.index == dims[0].index; });
  Expr begin = zero, end = extent;
  for (const Expr bound : product.bounds) {
    const std::int64_t slope = slopeOf(work, bound, dims[0].index).value_or(0);
    const Expr rest = greatestOf(work, substitute(bound, {{dims[0].index, zero}}), box);
    if (slope == 0) end = select(le(0, rest), end, zero);
    if (slope < 0) end = min(end, floorDiv(rest, -slope) + 1);
    if (slope > 0) begin = max(begin, -floorDiv(rest, slope));
  }
  const Expr first = min(max(begin, 0) / length, tiles);
  return {first, min(max(ceilDiv(max(end, 0), length) - first, 0), tiles)};
}

}  // namespace ndk::middle
