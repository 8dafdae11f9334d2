#include "compiler/product/sum_nests.h"

#include <ranges>

#include "compiler/analysis/axes.h"
#include "compiler/analysis/dependence.h"
#include "compiler/analysis/loops.h"
#include "compiler/product/bounds.h"
#include "compiler/transform/load_speculator.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// A loop with fewer iterations is written out.
constexpr int kFewestLongIterations = 8;

bool isZero(Expr value) {
  const Expr zero = value.context().integer(0, value.type());
  return value == zero || (!isHalf(value.type()) && value == -zero);
}

/// Where `body` ends by adding up a sum of its own and adding that to another, leaves only the
/// other.
void joinInnerSum(Block& body) {
  const auto loop = std::ranges::find_if(body, &Stmt::isLoop);
  if (loop == body.end()) return;
  joinInnerSum(loop->body);
  const std::vector<Expr> assigned = assignedBy(*loop);
  if (assigned.size() != 1 || body.back().kind != StmtKind::Assign) return;
  const Expr inner = assigned[0], outer = body.back().target;
  ExprSet copies{inner};
  const auto isCopy = [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::Let && stmt.operands[0] == inner &&
           !stmt.results[0].isMutable() && copies.insert(stmt.results[0]).second;
  };
  const auto clears = [&](const Stmt& stmt) {
    return (stmt.target == inner || stmt.results == std::vector{inner}) && isZero(stmt.operands[0]);
  };
  const auto isOtherUse = [&](const Stmt& stmt) {
    return touchesAny(stmt, {inner}) && !clears(stmt);
  };
  const std::optional<Update> update = updateOf(body.back());
  if (!update || !std::all_of(loop + 1, body.end() - 1, isCopy) ||
      !copies.contains(update->operand) || update->combine != Combine::Add ||
      reducerOf(loop->body, inner) != Combine::Add ||
      std::find_if(body.begin(), loop,
                   [&](const Stmt& stmt) { return stmt.results == std::vector{inner}; }) == loop ||
      std::any_of(body.begin(), loop, isOtherUse) || touchesAny(*loop, {outer}) ||
      inner.type() != outer.type())
    return;
  body.erase(loop + 1, body.end());
  std::erase_if(body, clears);
  substitute(body, {{inner, outer}});
}

class Reader {
 public:
  Reader(Workspace& work, const Stage& stage) : work_(work), stage_(stage) {}

  std::optional<SumNests> run() {
    if (!readOuter(stage_.body) || nests_.folds.empty()) return std::nullopt;
    // A check will be made in the innermost loop, so each loop that follows it must run.
    for (const Dimension& loop : nests_.depth | std::views::drop(loopsAroundChecks_)) {
      if (!work_.assume.require(lt(0, loop.extent))) return std::nullopt;
    }
    return nests_;
  }

 private:
  /// Where a statement stands in the loops.
  struct Place {
    Dimensions depth;
    std::vector<Expr> conditions;
  };

  void add(const Stmt& stmt) {
    Block code = withoutLets({stmt}, values_);
    forEachStmt(code, [&](Stmt& access) {
      for (Expr& index : access.indices) index = work_.algebra.canonical(index);
    });
    append(nests_.code, std::move(code));
  }

  Expr valueOf(Expr expr) const { return substitute(expr, values_); }

  /// Mutable variables are read where the expression stands.
  Expr settled(Expr expr) {
    return Rewriter([&](Expr node) {
      if (node.op() != Op::Variable || !node.isMutable()) return node;
      return *nests_.inner.insert(define(nests_.code, node.name(), node)).first;
    })(valueOf(expr));
  }

  bool readOuter(const Block& block) {
    bool isAfterBranch = false;
    return std::ranges::all_of(block, [&](const Stmt& stmt) {
      if (!hasLongLoop(stmt)) return add(stmt), true;
      if (stmt.kind == StmtKind::For) return !isAfterBranch && readRoot(stmt);
      const bool isInThen = std::ranges::any_of(stmt.body, hasLongLoop);
      if (stmt.kind != StmtKind::If || !nests_.folds.empty() ||
          isInThen == std::ranges::any_of(stmt.otherwise, hasLongLoop))
        return false;
      isAfterBranch = true;
      addConditions(valueOf(isInThen ? stmt.operands[0] : ~stmt.operands[0]), nests_.around);
      return readOuter(isInThen ? stmt.body : stmt.otherwise);
    });
  }

  bool readRoot(Stmt loop) {
    if (!loop.reorder || hasEffects(loop)) return false;
    joinInnerSum(loop.body);
    const std::vector<Expr> sums = assignedBy(loop);
    sums_ = {sums.begin(), sums.end()};
    root_ = loop.results[0];
    nests_.inner.merge(declaredIn(loop.body));
    const auto isReducer = [&](Expr sum) { return reducerOf(loop.body, sum).has_value(); };
    return !sums.empty() && std::ranges::all_of(sums, isReducer) &&
           examineLoop(work_, loop).isParallel() && readLoop(std::move(loop), {});
  }

  /// A slice counts from its own start. Counting from the array's lets items share its elements.
  Expr shiftOf(const Stmt& loop) {
    Expr shift;
    anyStmt(loop.body, [&](const Stmt& stmt) {
      for (const Expr index : stmt.indices) {
        const Expr rest = work_.algebra.canonical(valueOf(index) - loop.results[0]);
        const auto limits = [&](const Dimension& axis) {
          return mentions(rest, axis.index) && mentionsAny(loop.operands, {axis.index});
        };
        if (!mentions(rest, loop.results[0]) && std::ranges::any_of(stage_.axes, limits))
          shift = rest;
      }
      return static_cast<bool>(shift);
    });
    return shift;
  }

  bool readLoop(Stmt loop, Place place) {
    for (Expr& bound : loop.operands) bound = valueOf(bound);
    Dimensions around = stage_.axes;
    around.insert(around.end(), place.depth.begin(), place.depth.end());
    const std::size_t level = place.depth.size();
    const Expr index = level < nests_.depth.size() ? nests_.depth[level].index
                                                   : work_.newIndex(loop.results[0].name());
    const std::optional<Cover> cover = coverOf(work_, loop, around, index, shiftOf(loop));
    if (!cover || cover->isMostlyIdle) return false;
    values_[loop.results[0]] = cover->induction;
    place.depth.push_back(cover->dimension);
    for (const Expr condition : cover->conditions) place.conditions.push_back(condition);
    if (nests_.site == SiteId::None) nests_.site = loop.site;
    return readInner(loop.body, place);
  }

  bool readInner(const Block& block, const Place& place) {
    return std::ranges::all_of(block, [&](const Stmt& stmt) {
      if (!touchesAny(stmt, sums_)) return readPlain(stmt, place);
      if (stmt.kind == StmtKind::Assign) return readFold(stmt, place);
      const auto isSum = [&](Expr variable) { return sums_.contains(variable); };
      if (!std::ranges::all_of(assignedBy(stmt), isSum)) return false;
      if (stmt.kind == StmtKind::For) return readLoop(stmt, place);
      if (stmt.kind != StmtKind::If || stmt.body.empty() == stmt.otherwise.empty()) return false;
      Place inside = place;
      addConditions(settled(stmt.body.empty() ? ~stmt.operands[0] : stmt.operands[0]),
                    inside.conditions);
      return readInner(stmt.body.empty() ? stmt.otherwise : stmt.body, inside);
    });
  }

  bool readPlain(const Stmt& stmt, const Place& place) {
    if (stmt.kind == StmtKind::Assert) {
      loopsAroundChecks_ = std::min(loopsAroundChecks_, std::ssize(place.depth));
      append(nests_.checks, withoutLets({stmt}, values_));
      return !stmt.operands[0].isMutable();
    }
    add(stmt);
    return !anyStmt(stmt, [](const Stmt& inner) {
      return inner.isLoop() || inner.kind == StmtKind::Assert || inner.kind == StmtKind::Exit;
    });
  }

  bool readFold(const Stmt& stmt, Place place) {
    Update update = updateOf(stmt).value_or(Update());
    Expr& operand = update.operand = settled(update.operand);
    for (; update.combine == Combine::Add && operand.op() == Op::Select && isZero(operand[2]);
         operand = operand[1])
      addConditions(operand[0], place.conditions);
    if (nests_.folds.empty()) {
      nests_.depth = place.depth;
      nests_.inside = place.conditions;
    }
    nests_.folds.push_back({root_, stmt.target, update});
    return place.conditions == nests_.inside &&
           std::ranges::equal(place.depth, nests_.depth, {}, &Dimension::extent,
                              &Dimension::extent);
  }

  Workspace& work_;
  const Stage& stage_;
  SumNests nests_;
  ExprMap values_;
  ExprSet sums_;  ///< Those of the present outermost loop, whose variable is `root_`.
  Expr root_;
  std::ptrdiff_t loopsAroundChecks_ = PTRDIFF_MAX;  ///< The fewest that any check has.
};

}  // namespace

std::optional<SumNests> readSumNests(Workspace& work, const Stage& stage) {
  return Reader(work, stage).run();
}

bool hasLongLoop(const Stmt& stmt) {
  return anyStmt(stmt, [](const Stmt& loop) {
    if (loop.kind != StmtKind::For) return loop.isLoop();
    const auto trips = (loop.operands[1] - loop.operands[0]).integer();
    return !trips || *trips >= kFewestLongIterations || hasLoop(loop.body);
  });
}

Block withoutLets(Block code, ExprMap& values) {
  Block out;
  for (Stmt& stmt : code) {
    Block one{std::move(stmt)};
    substitute(one, values);
    const Stmt& let = one[0];
    if (let.kind == StmtKind::Let && !let.results[0].isMutable() && !let.operands[0].isMutable()) {
      values[let.results[0]] = let.operands[0];
    } else {
      append(out, std::move(one));
    }
  }
  return out;
}

std::optional<Block> sliceOf(const Block& code, const std::vector<Expr>& values,
                             const std::set<ArrayId>& written, const ExprSet& unknown) {
  ExprSet needed;
  const auto need = [&](Expr value) { forEachNode(value, needed, [](Expr) {}); };
  const auto isNeeded = [&](Expr variable) { return needed.contains(variable); };
  const auto isImpure = [&](const Stmt& stmt) {
    forEachUse(stmt, need);
    return stmt.kind != StmtKind::Let && stmt.kind != StmtKind::Assign &&
           stmt.kind != StmtKind::If &&
           (stmt.kind != StmtKind::Load || written.contains(stmt.array));
  };
  std::ranges::for_each(values, need);
  Block slice;
  for (const Stmt& stmt : code | std::views::reverse) {
    if (std::ranges::none_of(declaredIn({stmt}), isNeeded)) continue;
    if (anyStmt(stmt, isImpure)) return std::nullopt;
    std::ranges::for_each(assignedBy(stmt), need);
    slice.insert(slice.begin(), stmt);
  }
  return std::ranges::any_of(unknown, isNeeded) ? std::nullopt : std::optional(slice);
}

bool clampLoads(Workspace& work, Block& code, const Dimensions& dims) {
  LoadSpeculator loads(work, dims, code);
  bool canClamp = true;
  forEachStmt(code, [&](Stmt& stmt) {
    if (!stmt.isAccess()) return;
    for (Expr& index : stmt.indices) index = work.algebra.canonical(index);
    canClamp &= loads.canClamp(stmt);
    loads.clamp(stmt);
  });
  return canClamp;
}

}  // namespace ndk::middle
