#include "compiler/lower/cpu/peel_edges.h"

#include <functional>
#include <unordered_map>

#include "compiler/analysis/loops.h"
#include "compiler/plan/cpu/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Beyond this, the bounds of the interior could wrap.
constexpr std::int64_t kFarthestShift = std::int64_t{1} << 61;

class EdgePeeler {
 public:
  EdgePeeler(Workspace& work, const Stmt& loop, Expr extent, Expr outer)
      : work_(work),
        loop_(loop),
        extent_(extent),
        changing_(declaredIn(loop.body)),
        begin_(loop.operands[0]),
        end_(loop.operands[1]) {
    if (outer) changing_.insert(outer);
    ExprSet seen;
    forEachStmt(loop.body, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::For) inner_.push_back(&stmt);
      forEachUse(stmt, [&](Expr use) { forEachNode(use, seen, [&](Expr node) { admit(node); }); });
    });
  }

  std::optional<PeeledLoop> run() {
    if (inside_.empty() && outcomes_.empty()) return std::nullopt;
    const Expr first = loop_.operands[0], last = max(loop_.operands[1], first);
    const Expr begin = min(begin_, last), end = max(end_, begin);
    PeeledLoop parts{loop_, {}};
    parts.interior.operands = {begin, end, work_.integer(1)};
    Rewriter simplify([&](Expr node) { return simplified(node); });
    mapUses(parts.interior.body, std::ref(simplify));

    const Expr edge = work_.newIndex("edge");
    const Expr iteration = select(lt(edge, begin), edge, edge + (end - begin));
    parts.edges = makeFor(edge, first, last - (end - begin), work_.integer(1),
                          freshCopy(work_.context, loop_.body, {{loop_.results[0], iteration}}));
    parts.edges.unroll = 1;
    return parts;
  }

 private:
  static bool isSize(Expr expr) { return isNaturalSize(expr) || expr.op() == Op::Constant; }

  bool isFixed(Expr expr) const {
    return !expr.isMutable() && !mentionsAny(expr, changing_) && !mentions(expr, loop_.results[0]);
  }

  /// The least and greatest values of `shift`, which may follow the induction variable of one
  /// inner loop.
  std::optional<std::pair<Expr, Expr>> rangeOf(Expr shift) {
    if (isFixed(shift)) return std::pair{shift, shift};
    for (const Stmt* inner : inner_) {
      const Expr induction = inner->results[0], stride = work_.algebra.strideOf(shift, induction);
      if (!stride || (!stride.is(1) && !stride.is(-1))) continue;
      const Expr first = substitute(shift, {{induction, inner->operands[0]}});
      const Expr last = substitute(shift, {{induction, inner->operands[1] - 1}});
      if (!isFixed(first) || !isFixed(last)) break;
      return stride.is(1) ? std::pair{first, last} : std::pair{last, first};
    }
    return std::nullopt;
  }

  /// Narrows the interior to settle a comparison, if `node[side]` is the induction variable, give
  /// or take a little, and the other side is near an end of the axis.
  void admitComparison(Expr node, int side) {
    const auto isThin = [](std::optional<std::int64_t> n) {
      return n && *n >= -kThickestPeeledEdge && *n <= kThickestPeeledEdge;
    };
    const auto shift = work_.algebra.distance(node[side], loop_.results[0]);
    if (!isThin(shift) || !isFixed(node[1 - side]) || !isSize(extent_)) return;
    const Expr crossing = work_.algebra.canonical(node[1 - side] - *shift);
    const bool isAbove = isThin(crossing.integer());
    if (!isAbove && !isThin(work_.algebra.distance(extent_, crossing))) return;
    if (!work_.assume.prefer(le(kShortestPeeledAxis, extent_))) return;
    if (isAbove) begin_ = max(begin_, crossing + 1);
    if (!isAbove) end_ = min(end_, crossing);
    const bool orders = node.op() == Op::Lt || node.op() == Op::Le;
    outcomes_[node] = orders ? isAbove == (side == 1) : node.op() == Op::Ne;
  }

  /// Narrows the interior to where `node`, if it is a comparison or a boundary mode, can be
  /// dropped.
  void admit(Expr node) {
    if (node.op() >= Op::Eq && node.op() <= Op::Le && node[0].type() == Type::Int64) {
      for (const int side : {0, 1}) admitComparison(node, side);
    }
    if (node.op() != Op::Remap || node.type() != Type::Int64 || !isFixed(node[1])) return;
    const auto range = rangeOf(work_.algebra.canonical(node[0] - loop_.results[0]));
    if (!range) return;
    const auto [low, high] = *range;
    const Expr isExact = le(-kFarthestShift, low) & le(low, high);
    begin_ = max(begin_, -low);
    end_ = min(end_, select(isExact, node[1] - high, loop_.operands[0]));
    inside_[work_.algebra.canonical(node[0])].insert(node[1]);
  }

  Expr simplified(Expr node) {
    if (const auto known = outcomes_.find(node); known != outcomes_.end())
      return work_.context.boolean(known->second);
    const auto isInside = [&](Expr index, Expr extent) {
      const auto found = inside_.find(work_.algebra.canonical(index));
      return found != inside_.end() && (!extent || found->second.contains(extent));
    };
    if (node.op() == Op::Remap && isInside(node[0], node[1])) return node[0];
    const bool holds = (node.op() == Op::Lt && isInside(node[0], node[1])) ||
                       (node.op() == Op::Le && node[0].is(0) && isInside(node[1], {}));
    return holds ? work_.context.boolean(true) : node;
  }

  Workspace& work_;
  const Stmt& loop_;
  Expr extent_;
  ExprSet changing_;
  std::vector<const Stmt*> inner_;
  Expr begin_;
  Expr end_;
  /// For each index, the extents that it stays within in the interior.
  std::unordered_map<Expr, ExprSet> inside_;
  std::unordered_map<Expr, bool> outcomes_;  ///< Of the comparisons, in the interior.
};

}  // namespace

std::optional<PeeledLoop> peelEdges(Workspace& work, const Stmt& loop, Expr extent, Expr outer) {
  if (loop.operands[0].isMutable() || loop.operands[1].isMutable()) return std::nullopt;
  return EdgePeeler(work, loop, extent, outer).run();
}

}  // namespace ndk::middle
