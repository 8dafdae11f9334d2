#include "compiler/partition/wavefront.h"

#include "compiler/analysis/loops.h"
#include "compiler/partition/partition.h"
#include "compiler/transform/straighten.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr std::size_t kMostLoops = 4;
/// Keeps the weights, and so the number of fronts, far from overflow.
constexpr std::int64_t kFurthestDependence = 64;
/// A front takes about as long as one thread does over so many items.
constexpr int kFewestItemsPerFront = 8;
/// A block scans rows that are so many times longer than they are many, faster than fronts cross.
constexpr int kLongRowForScan = 16;

/// From one iteration to another, in iterations of each loop.
using Distance = std::vector<std::int64_t>;

/// True of a result that no order of its updates changes.
bool isExact(Combine combine, Type type) {
  return combine < Combine::User && !isHalf(type) &&
         (isInteger(type) || (combine != Combine::Add && combine != Combine::Mul));
}

class Finder {
 public:
  Finder(Workspace& work, const Kernel& kernel, const Stmt& loop)
      : work_(work), kernel_(kernel), outermost_(loop), written_(outerArraysWritten(loop.body)) {}

  std::optional<Wavefront> run() {
    for (const Stmt* loop = &outermost_; loop != nullptr && front_.loops.size() < kMostLoops;)
      loop = take(*loop);
    if (front_.loops.size() < 2 || hasParallelLoop_ || !isPlain() || !findDistances() ||
        !findWeights() || !pays())
      return std::nullopt;
    return std::move(front_);
  }

 private:
  bool mayTake(const Stmt& loop) {
    const auto isModest = [&](Expr bound) { return isWithin(work_, bound, kNarrowLimit); };
    return loop.kind == StmtKind::For && (loop.operands[2].is(1) || loop.operands[2].is(-1)) &&
           isModest(loop.operands[0]) && isModest(loop.operands[1]);
  }

  /// True of code between two loops that each item can run for itself.
  bool maySink(const Stmt& stmt) const {
    const bool isValue = stmt.kind == StmtKind::Let ||
                         (stmt.kind == StmtKind::Load && !written_.contains(stmt.array));
    return isValue && !stmt.results[0].isMutable() &&
           std::ranges::none_of(stmt.operands, &Expr::isMutable) &&
           std::ranges::none_of(stmt.indices, &Expr::isMutable);
  }

  /// Gives the next loop, if there is one.
  const Stmt* take(const Stmt& loop) {
    if (!mayTake(loop) || loop.body.empty()) return nullptr;
    hasParallelLoop_ |= isOverItems(work_, loop);
    const int step = loop.operands[2].is(1) ? 1 : -1;
    front_.loops.push_back({loop.results[0], loop.operands[0], step,
                            work_.algebra.canonical((loop.operands[1] - loop.operands[0]) * step)});
    const Stmt& last = loop.body.back();
    const bool goesOn = front_.loops.size() < kMostLoops && mayTake(last) && !last.body.empty() &&
                        std::all_of(
                            loop.body.begin(), loop.body.end() - 1,
                            [&](const Stmt& stmt) { return maySink(stmt); });
    front_.item.insert(front_.item.end(), loop.body.begin(), loop.body.end() - (goesOn ? 1 : 0));
    return goesOn ? &last : nullptr;
  }

  /// Sets `straight_`, and finds what the items only fold values into.
  bool isPlain() {
    const Stmt item = makeGroup(work_.context, front_.item);
    if (jumpsOut(outermost_) || jumpsOut(item) || anyStmt(item, [](const Stmt& stmt) {
          return stmt.isAtomic() || stmt.kind == StmtKind::Print;
        }))
      return false;
    for (const Expr variable : assignedBy(item)) {
      const std::optional<Combine> combine = reducerOf(front_.item, variable);
      if (!combine || !isExact(*combine, variable.type())) return false;
      front_.reducers.push_back({variable, *combine});
    }
    for (const ArrayId array : written_) {
      const std::vector<const Stmt*> accesses = accessesTo(front_.item, array);
      const auto isFold = [&](const Stmt* stmt) {
        return stmt->kind == StmtKind::Accumulate && stmt->combine == accesses[0]->combine &&
               isExact(stmt->combine, kernel_[array].type) &&
               stmt->operands[0].type() == kernel_[array].type;
      };
      if (std::ranges::all_of(accesses, isFold)) front_.totals.insert(array);
    }
    straight_ = front_.item;
    return straighten(work_, kernel_, straight_, front_.totals);
  }

  /// The iteration, of each loop, at which `access` would touch a fixed element. An index that
  /// follows no loop goes into `shape` whole, and any other without its constant.
  std::optional<Distance> placeOf(const Stmt& access, std::vector<Expr>& shape,
                                  std::vector<bool>& isFollowed) {
    Distance place(front_.loops.size());
    isFollowed.assign(place.size(), false);
    for (std::size_t dim = 0; dim < access.indices.size(); ++dim) {
      const SplitIndex index = work_.algebra.split(access.indices[dim]);
      const auto loop = std::ranges::find_if(
          front_.loops, [&](const auto& each) { return mentions(index.base, each.index); });
      shape.push_back(loop == front_.loops.end() ? access.indices[dim] : index.base);
      if (!isNear(access, dim) || (loop == front_.loops.end() && !isSizeExpr(index.base)))
        return std::nullopt;
      if (loop == front_.loops.end()) continue;
      const auto k = static_cast<std::size_t>(loop - front_.loops.begin());
      const std::int64_t stride =
          work_.algebra
              .distance(substitute(index.base, {{loop->index, loop->index + 1}}), index.base)
              .value_or(0);
      if ((stride != 1 && stride != -1) || isFollowed[k] ||
          std::abs(index.constant) > kFurthestDependence ||
          !isSizeExpr(work_.algebra.canonical(index.base - loop->index * stride)))
        return std::nullopt;
      isFollowed[k] = true;
      place[k] = -index.constant * stride * loop->step;
    }
    return place;
  }

  /// A boundary mode that remaps the index could take it anywhere.
  bool isNear(const Stmt& access, std::size_t dim) const {
    return kernel_.modesOf(access)[dim] <= Boundary::Constant ||
           work_.facts[access.site].indices[dim].settlement == safety::Settlement::Proved;
  }

  bool findDistances() {
    return std::ranges::all_of(written_, [&](ArrayId array) {
      return front_.totals.contains(array) || addDistances(array);
    });
  }

  /// Every loop must lead to other elements, except that the first may go over the same again.
  bool addDistances(ArrayId array) {
    std::vector<std::pair<Distance, bool>> places;
    std::optional<std::vector<Expr>> common;
    std::vector<bool> isFollowed;
    for (const Stmt* access : accessesTo(straight_, array)) {
      std::vector<Expr> shape;
      const std::optional<Distance> place = placeOf(*access, shape, isFollowed);
      if (!place || shape != common.value_or(shape) || access->kind == StmtKind::Accumulate ||
          std::count(isFollowed.begin() + 1, isFollowed.end(), false) != 0)
        return false;
      common = shape;
      places.emplace_back(*place, access->isWrite());
    }
    for (const auto& [from, writes] : places) {
      for (const auto& [to, otherWrites] : places) {
        if (writes || otherWrites) addDistance(from, to, !isFollowed[0]);
      }
    }
    return true;
  }

  void addDistance(const Distance& from, Distance distance, bool repeats) {
    std::ranges::transform(distance, from, distance.begin(), std::minus());
    if (distance > Distance(distance.size())) distances_.insert(distance);
    distance[0] = 1;
    if (repeats) distances_.insert(distance);
  }

  /// From the inside out, each loop gets the least weight that puts what it carries on a later
  /// front.
  bool findWeights() {
    for (std::size_t k = front_.loops.size(); k-- > 0;) {
      bool carries = false;
      for (const Distance& distance : distances_) {
        if (distance[k] == 0 ||
            std::any_of(distance.begin(), distance.begin() + static_cast<std::ptrdiff_t>(k),
                        std::identity()))
          continue;
        std::int64_t ahead = 0;
        for (std::size_t inner = k + 1; inner < distance.size(); ++inner)
          ahead += front_.loops[inner].weight * distance[inner];
        front_.loops[k].weight = std::max(front_.loops[k].weight, -ahead / distance[k] + 1);
        carries = true;
      }
      if (!carries) return false;
    }
    return true;
  }

  bool pays() {
    Expr rows = work_.integer(1), isFilled = work_.context.boolean(true);
    for (const Wavefront::Loop& loop : front_.loops) {
      isFilled = isFilled & lt(0, loop.count);
      if (&loop != &front_.loops.back()) rows = exactProduct(rows, loop.count);
    }
    if (!work_.assume.require(isFilled)) return false;
    if (const int forced = work_.tuned("wavefront", -1); forced >= 0) return forced != 0;
    const Expr length = front_.loops.back().count;
    return work_.assume.prefer(le(front_.frontsFrom(0) * kFewestItemsPerFront, rows * length)) &&
           !(mayBeLinear() && work_.assume.prefer(lt(rows * kLongRowForScan, length)));
  }

  bool mayBeLinear() const {
    const auto chooses = [](Expr node) {
      return node.op() == Op::Min || node.op() == Op::Max || node.op() == Op::Math;
    };
    return !anyStmt(straight_, [&](const Stmt& stmt) {
      return std::ranges::any_of(stmt.operands,
                                 [&](Expr operand) { return anyNode(operand, chooses); });
    });
  }

  Workspace& work_;
  const Kernel& kernel_;
  const Stmt& outermost_;
  std::set<ArrayId> written_;
  Wavefront front_;
  bool hasParallelLoop_ = false;  ///< Its items need no front to run together.
  Block straight_;                ///< The item, without its loops.
  std::set<Distance> distances_;  ///< From an iteration to a later one that must stay later.
};

}  // namespace

Expr Wavefront::frontsFrom(std::size_t first) const {
  Expr fronts = loops[0].count.context().integer(1);
  for (const Loop& loop : std::span(loops).subspan(first))
    fronts = fronts + (loop.count - 1) * loop.weight;
  return fronts;
}

std::optional<Wavefront> findWavefront(Workspace& work, const Kernel& kernel, const Stmt& loop) {
  if (!work.isGpu() || loop.kind != StmtKind::For || !hasLoop(loop.body)) return std::nullopt;
  return Finder(work, kernel, loop).run();
}

}  // namespace ndk::middle
