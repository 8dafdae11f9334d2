#include "compiler/schedule/specialise.h"

#include <algorithm>
#include <limits>

#include "compiler/schedule/count_loops.h"
#include "compiler/schedule/small_sizes.h"

namespace ndk::schedule {
namespace {

using namespace ir;
using safety::AxisRole;

/// How many values `begin:end:step` has, in wrapping arithmetic too. Unless the step is 1, a count
/// beyond `int64`, which only a loop with a `break` can have, becomes the greatest `int64`.
Expr countOf(Expr begin, Expr end, Expr step) {
  const auto constantStep = step.integer();
  const bool isSize = end.op() == Op::Size && end.sizeLeaf().op != rt::SizeOp::Stride;
  if (begin.is(0) && step.is(1) && isSize) return end;
  if (constantStep == 1) return max(end, begin) - begin;
  const Expr upwards = lt(0, step);
  const Expr from = select(upwards, begin, end), to = select(upwards, end, begin);
  const Expr span = convert(to - from - 1, Type::UInt64);
  const Expr stride = convert(select(upwards, step, -step), Type::UInt64);
  const Expr later = min(span / stride, std::numeric_limits<std::int64_t>::max() - 1);
  return select(lt(from, to) & ne(step, 0), convert(later, Type::Int64) + 1,
                begin.context().integer(0));
}

void countLoopsUpByOne(Workspace& work, Block& block) {
  const bool strict = work.request.kernel.attributes.strict;
  forEachStmt(block, [&](Stmt& stmt) {
    if (stmt.kind == StmtKind::Accumulate) stmt.acrossItems = work.request.facts[stmt.site].meets;
    if (stmt.isLoop()) stmt.reorder = !strict;
    if (stmt.kind != StmtKind::For) return;
    const Expr begin = stmt.operands[0], step = stmt.operands[2];
    if (step.is(1)) return;
    const Expr counter = work.newIndex(stmt.results[0].name());
    stmt.body.insert(stmt.body.begin(), makeLet(stmt.results[0], begin + counter * step));
    stmt.results = {counter};
    stmt.operands = {work.integer(0), countOf(begin, stmt.operands[1], step), work.integer(1)};
  });
}

/// `tidy`, for code that has no checks yet. A load that can fail the call must stay even if nothing
/// uses its value, so a barrier, which no kernel has, stands in as a user meanwhile.
void tidyUnguarded(Workspace& work, Block& block) {
  const auto canFail = [&](const Stmt& load) {
    return std::ranges::count(work.request.facts[load.site].indices, safety::Settlement::InKernel,
                              &safety::IndexFacts::settlement) != 0;
  };
  expandStmts(block, [&](Stmt stmt, Block& out) {
    const Expr kept = stmt.kind == StmtKind::Load && canFail(stmt) ? stmt.results[0] : Expr();
    out.push_back(std::move(stmt));
    if (kept) out.push_back({.kind = StmtKind::Barrier, .operands = {kept}});
  });
  tidy(work, block);
  expandStmts(block, [](Stmt stmt, Block& out) {
    if (stmt.kind != StmtKind::Barrier) out.push_back(std::move(stmt));
  });
}

Program countingProgram(Workspace& work) {
  const Kernel& kernel = work.request.kernel;
  const safety::Facts& facts = work.request.facts;
  Program program;
  Block& body = program.nest.body = kernel.body;
  std::vector<Dimension> dimensions;
  ExprMap values;
  for (const Axis& axis : kernel.axes) {
    dimensions.push_back(
        {work.newIndex(axis.index.name()), countOf(axis.begin, axis.end, axis.step)});
    values[axis.index] = axis.begin + dimensions.back().index * axis.step;
  }
  substitute(body, values);
  countWhileLoops(work, body);
  tidyUnguarded(work, body);
  countLoopsUpByOne(work, body);
  for (std::size_t axis = 0; axis < dimensions.size(); ++axis) {
    if (facts.axes[axis].role == AxisRole::Parallel) program.nest.axes.push_back(dimensions[axis]);
  }
  if (work.isGpu() && kernel.attributes.block.size() == program.nest.axes.size()) {
    program.nest.blockShape = kernel.attributes.block;
  }
  for (std::size_t k = facts.serialOrder.size(); k-- > 0;) {
    const auto axis = static_cast<std::size_t>(facts.serialOrder[k]);
    const Dimension& serial = dimensions[axis];
    if (facts.axes[axis].role == AxisRole::LaunchLoop) {
      work.steps.insert(work.steps.begin(), serial);
    } else {
      body = {
          makeFor(serial.index, work.integer(0), serial.extent, work.integer(1), std::move(body))};
    }
  }
  for (std::size_t id = 0; id < kernel.arrays.size(); ++id) {
    const bool known = id < facts.overwritten.size() && facts.overwritten[id];
    program.overwritten.push_back(known ? facts.overwritten[id] : work.context.boolean(false));
  }
  return program;
}

/// The fills count too: a kernel with few items may have a large output.
bool hasLittleWork(Workspace& work, const Nest& nest) {
  Expr total = work.itemCount(nest.axes) * typicalWork(work, nest.axes, nest.body);
  for (std::size_t id = 0; id < work.arrays.size(); ++id) {
    const Array& array = work.arrays[id];
    if (!array.initial && array.copyOf == ArrayId::None) continue;
    total = max(total, work.elementCount(static_cast<ArrayId>(id)));
  }
  const Expr enough = work.isGpu() ? work.processors() * 256 : work.integer(1 << 14);
  return work.assume.prefer(lt(total, enough));
}

/// Finds the dims from the innermost out, each one's stride being the span of the one before
/// wherever that is so.
Layout parameterLayout(Workspace& work, int parameter) {
  const std::vector<Expr>& shape = work.arrays[static_cast<std::size_t>(parameter)].shape;
  Layout layout = rowMajor(work, shape);
  const auto actual = [&](int dim) {
    return work.context.size(rt::SizeOp::Stride, parameter, dim);
  };
  const auto size = [&](int dim) { return max(actual(dim), -actual(dim)); };
  std::vector<int> open;
  for (int dim = static_cast<int>(shape.size()); dim-- > 0;) {
    const bool stays = shape[dim].is(1) || work.assume.require(eq(actual(dim), 0));
    layout.strides[dim] = work.integer(0);
    if (!stays) open.push_back(dim);
  }
  Expr span = work.integer(1);
  for (int depth = 0; !open.empty(); ++depth) {
    auto next = std::ranges::find_if(
        open, [&](int dim) { return work.assume.require(eq(actual(dim), span)); });
    if (next == open.end()) {
      next = std::ranges::min_element(
          open, [&](int a, int b) { return work.assume.prefer(lt(size(a), size(b))); });
      span = actual(*next);
    }
    layout.strides[*next] = span;
    layout.depth[*next] = depth;
    span = span * shape[*next];
    open.erase(next);
  }
  return layout;
}

/// Takes the mean length of the rows of an array that a loop with unknown bounds walks through.
Expr meanRowLength(Workspace& work, const std::vector<Dimension>& axes, const Stmt& loop,
                   int guess) {
  Expr length = work.integer(guess);
  anyStmt(loop.body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Load) return false;
    if (stmt.indices.size() != 1) {
      const auto along = std::ranges::find(stmt.indices, loop.results[0]);
      if (along == stmt.indices.end()) return false;
      length = work[stmt.array].shape[static_cast<std::size_t>(along - stmt.indices.begin())] / 2;
      return true;
    }
    if (loop.operands[0].isLaunchInvariant() || !mentions(stmt.indices[0], loop.results[0])) {
      return false;
    }
    length = work[stmt.array].shape[0] / (axes.empty() ? work.integer(1) : axes.front().extent);
    return true;
  });
  return length;
}

}  // namespace

Expr typicalTrips(Workspace& work, const std::vector<Dimension>& axes, const Stmt& loop,
                  int guess) {
  const Expr trips = work.algebra.canonical(loop.operands[1] - loop.operands[0]);
  if (trips.isLaunchInvariant()) return isSizeExpr(trips) ? trips : work.integer(guess);
  ExprMap first, last;
  for (const Dimension& axis : axes) {
    first[axis.index] = work.integer(0);
    last[axis.index] = axis.extent - 1;
  }
  const Expr most = max(substitute(trips, first), substitute(trips, last));
  return isSizeExpr(most) ? most : meanRowLength(work, axes, loop, guess);
}

Expr typicalWork(Workspace& work, const std::vector<Dimension>& axes, const Block& block,
                 int guess) {
  Expr most = work.integer(1);
  for (const Stmt& stmt : block) {
    if (stmt.body.empty() && stmt.otherwise.empty()) continue;
    Expr inner = max(typicalWork(work, axes, stmt.body, guess),
                     typicalWork(work, axes, stmt.otherwise, guess));
    if (stmt.kind == StmtKind::For) inner = inner * typicalTrips(work, axes, stmt, guess);
    if (stmt.kind == StmtKind::Loop) inner = inner * guess;
    most = max(most, inner);
  }
  return most;
}

Program specialise(Workspace& work) {
  Program program = countingProgram(work);
  if (work.assume.isInformed() && hasLittleWork(work, program.nest)) {
    work.assume.settleForSmall();
    work.remark(SiteId::None, "there is little work, so one plain variant serves any small call");
  }
  fixUnitSizes(work, program.nest);
  for (std::size_t id = 0; id < work.arrays.size(); ++id) {
    const Array& array = work.arrays[id];
    work.layouts.push_back(array.space == Space::Parameter
                               ? parameterLayout(work, static_cast<int>(id))
                               : rowMajor(work, array.shape));
  }
  for (const Dimension& step : work.steps) {
    if (work.assume.require(le(step.extent, kNarrowLimit)))
      work.bounds[step.index] = {0, kNarrowLimit};
  }
  tidyUnguarded(work, program.nest.body);
  if (fixSmallSizes(work, program.nest)) tidyUnguarded(work, program.nest.body);
  return program;
}

}  // namespace ndk::schedule
