#include "compiler/partition/skew_loops.h"

#include "compiler/partition/wavefront.h"

namespace ndk::middle {
namespace {

using namespace ir;

class Skewer {
 public:
  Skewer(Workspace& work, Partition& partition) : work_(work), partition_(partition) {}

  void run(Block& block) {
    Block out;
    for (Stmt& stmt : block) {
      if (isOverItems(work_, stmt)) {
        out.push_back(std::move(stmt));
        continue;
      }
      if (std::optional<Wavefront> front = findWavefront(work_, partition_.kernel, stmt)) {
        skew(std::move(*front), stmt.site, out);
        continue;
      }
      run(stmt.body);
      run(stmt.otherwise);
      out.push_back(std::move(stmt));
    }
    block = std::move(out);
  }

 private:
  /// Has `item` accumulate into a local array, in place of a variable.
  ArrayId moveToArray(const Reducer& reducer, Block& item, Block& before, Block& after) {
    const Expr variable = reducer.variable,
               total = work_.context.variable(variable.name(), variable.type());
    const ArrayId array = partition_.addLocal(work_, variable.name(), variable.type(), {});
    before.push_back(makeAllocate(array));
    before.push_back(makeStore(partition_.element(work_, array), variable));
    forEachStmt(item, [&](Stmt& stmt) {
      const auto update = stmt.target == variable ? updateOf(stmt) : std::nullopt;
      if (update)
        stmt = makeAccumulate(partition_.element(work_, array), update->combine, update->operand);
    });
    after.push_back(makeLoad(total, partition_.element(work_, array)));
    after.push_back(makeAssign(variable, total));
    return array;
  }

  /// Items count down, so that a simulator which runs them in turn shows a missed dependence.
  void skew(Wavefront wave, SiteId place, Block& out) {
    Block after;
    for (const Reducer& reducer : wave.reducers)
      wave.totals.insert(moveToArray(reducer, wave.item, out, after));
    const Expr front = work_.newIndex("front");
    std::vector<Dimension> axes;
    ExprMap indices;
    Expr rest = front, exists = work_.context.boolean(true);
    for (const Wavefront::Loop& loop : wave.loops) {
      Expr counter = rest;
      if (&loop != &wave.loops.back()) {
        // Only some iterations of the first loop reach any one front.
        const bool isFirst = axes.empty();
        const Expr reaching = min(loop.count, (wave.frontsFrom(1) - 1) / loop.weight + 1);
        axes.push_back({work_.newIndex(loop.index.name()), isFirst ? reaching : loop.count});
        counter = (isFirst ? min(front / loop.weight, loop.count - 1) : loop.count - 1) -
                  axes.back().index;
      }
      exists = exists & isInside(counter, loop.count);
      indices[loop.index] = loop.begin + counter * loop.step;
      rest = rest - counter * loop.weight;
    }
    substitute(wave.item, indices);
    Stmt nest = partition_.makeNest(work_, axes, {makeIf(exists, std::move(wave.item))}, place,
                                    wave.totals);
    out.push_back(
        makeFor(front, work_.integer(0), wave.frontsFrom(0), work_.integer(1), {std::move(nest)}));
    work_.remark({Remark::Wavefront, place, "", std::ssize(wave.loops)});
    append(out, std::move(after));
  }

  Workspace& work_;
  Partition& partition_;
};

}  // namespace

void skewLoops(Workspace& work, Partition& partition) {
  Skewer(work, partition).run(partition.kernel.body);
}

bool hasWavefront(Workspace& work, const Kernel& kernel, const Block& body) {
  return std::ranges::any_of(body, [&](const Stmt& stmt) {
    return !isOverItems(work, stmt) &&
           (findWavefront(work, kernel, stmt) || hasWavefront(work, kernel, stmt.body) ||
            hasWavefront(work, kernel, stmt.otherwise));
  });
}

}  // namespace ndk::middle
