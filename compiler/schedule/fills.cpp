#include "compiler/schedule/fills.h"

#include <algorithm>

#include "compiler/schedule/loops.h"
#include "compiler/schedule/own_updates.h"
#include "compiler/schedule/private_copies.h"

namespace ndk::schedule {
namespace {

using namespace ir;

Nest copying(Workspace& work, ArrayId to, ArrayId from, std::string purpose) {
  auto [nest, element] = nestOver(work, to, std::move(purpose));
  const Expr value = load(work, nest.body, {from, element.indices});
  nest.body.push_back(makeStore(element, convert(value, work[to].type)));
  return nest;
}

Nest filling(Workspace& work, ArrayId id) {
  const Array& array = work[id];
  if (array.copyOf != ArrayId::None)
    return copying(work, id, array.copyOf, "filling " + array.name);
  auto [nest, element] = nestOver(work, id, "filling " + array.name);
  nest.body = {makeStore(element, array.initial)};
  return nest;
}

bool touches(const Nest& nest, ArrayId array) {
  return anyStmt(nest.body,
                 [&](const Stmt& stmt) { return stmt.isAccess() && stmt.array == array; });
}

/// The run of indices along one dim that the items store.
struct Run {
  Expr first;
  Expr length;
};

/// The box of `array` that the items store, if they store one element each and do no more with it.
std::optional<std::vector<Run>> storedBox(Workspace& work, const Nest& nest, ArrayId array) {
  const auto isAccess = [&](const Stmt& stmt) { return stmt.isAccess() && stmt.array == array; };
  int accesses = 0;
  forEachStmt(nest.body, [&](const Stmt& stmt) { accesses += isAccess(stmt) ? 1 : 0; });
  const auto store = std::ranges::find_if(nest.body, isAccess);
  if (accesses != 1 || store == nest.body.end() || store->kind != StmtKind::Store) return {};
  std::vector<Dimension> unused = nest.axes;
  std::vector<Run> box;
  for (const Expr index : store->indices) {
    const auto axis = std::ranges::find_if(unused, [&](const Dimension& candidate) {
      return isSizeExpr(work.algebra.canonical(index - candidate.index));
    });
    if (axis == unused.end()) return {};
    box.push_back({work.algebra.canonical(index - axis->index), axis->extent});
    unused.erase(axis);
  }
  return unused.empty() ? std::optional(box) : std::nullopt;
}

/// Fills the elements whose index along `dim` is outside `run`.
Nest fillingAround(Workspace& work, ArrayId id, std::size_t dim, const Run& run) {
  Nest nest = filling(work, id);
  nest.purpose = "filling the border of " + work[id].name;
  auto& [index, extent] = nest.axes[dim];
  extent = max(extent - run.length, 0);
  substitute(nest.body, {{index, select(lt(index, run.first), index, index + run.length)}});
  return nest;
}

/// One accumulation whose indices are axes becomes a sum in `float32` with a single update.
bool roundsOnce(const Program& program, ArrayId array) {
  const auto isAxis = [&](Expr index) {
    return index.isLaunchInvariant() ||
           std::ranges::count(program.nest.axes, index, &Dimension::index) != 0;
  };
  int accesses = 0;
  bool meets = false, isRegular = true;
  forEachStmt(program.nest.body, [&](const Stmt& stmt) {
    if (!stmt.isAccess() || stmt.array != array) return;
    ++accesses;
    meets |= stmt.acrossItems && stmt.combine <= Combine::Mul;
    isRegular &= std::ranges::all_of(stmt.indices, isAxis);
  });
  return !meets || (accesses == 1 && isRegular && program.steps.empty());
}

/// True if the steps of a serial axis may add to one element, and nothing else touches the array.
bool isSummedOverSteps(const Request& request, ArrayId array) {
  const auto isOtherUse = [&](const Stmt& stmt) {
    return stmt.isAccess() && stmt.array == array && stmt.kind != StmtKind::Accumulate;
  };
  return !request.facts.serialOrder.empty() && !request.kernel.attributes.strict &&
         !anyStmt(request.kernel.body, isOtherUse);
}

void redirect(Workspace& work, Block& body, ArrayId array, ArrayId shadow) {
  const Type half = work[array].type;
  expandStmts(body, [&](Stmt stmt, Block& out) {
    if (!stmt.isAccess() || stmt.array != array) return out.push_back(std::move(stmt));
    stmt.array = shadow;
    if (stmt.kind != StmtKind::Accumulate) {
      for (Expr& operand : stmt.operands) operand = convert(operand, Type::Float32);
    }
    const Expr result = stmt.results.empty() ? Expr() : stmt.results[0];
    if (result) stmt.results[0] = work.context.variable(result.name(), Type::Float32);
    out.push_back(std::move(stmt));
    if (result) out.push_back(makeLet(result, convert(out.back().results[0], half)));
  });
}

}  // namespace

std::vector<Nest> fillBorders(Workspace& work, Program& program) {
  constexpr int kWorthTheLaunches = 8192;
  std::vector<Nest> fills;
  for (std::size_t k = 0; k < program.overwritten.size() && program.steps.empty(); ++k) {
    const auto id = static_cast<ArrayId>(k);
    if (!work.assume.isInformed() || (!work[id].initial && work[id].copyOf == ArrayId::None))
      continue;
    const auto box = storedBox(work, program.nest, id);
    if (!box || work.assume.require(program.overwritten[k]) ||
        work.assume.prefer(lt(work.elementCount(id), work.processors() * kWorthTheLaunches))) {
      continue;
    }
    for (std::size_t dim = 0; dim < box->size(); ++dim) {
      if ((*box)[dim].length != work[id].shape[dim])
        fills.push_back(fillingAround(work, id, dim, (*box)[dim]));
    }
    program.overwritten[k] = work.context.boolean(true);
  }
  return fills;
}

std::vector<Nest> fillsFor(Workspace& work, const Program& program, std::vector<Nest>& nests) {
  std::vector<Nest> fills;
  for (std::size_t k = 0; k < program.overwritten.size(); ++k) {
    const auto id = static_cast<ArrayId>(k);
    if (!work[id].initial && work[id].copyOf == ArrayId::None) continue;
    if (work.assume.require(program.overwritten[k])) continue;
    const auto first =
        std::ranges::find_if(nests, [&](const Nest& nest) { return touches(nest, id); });
    const bool mayFold = work[id].initial && program.steps.empty() && first != nests.end();
    if (mayFold && startFromInitialValue(work, *first, id)) continue;
    fills.push_back(filling(work, id));
    if (!program.overwritten[k].is(0)) fills.back().when = ~program.overwritten[k];
  }
  return fills;
}

Shadows shadowHalfOutputs(Workspace& work, Program& program) {
  Shadows shadows;
  for (const ArrayId array : arraysWritten(program.nest.body)) {
    if (!isHalf(work[array].type)) continue;
    if (roundsOnce(program, array) && !isSummedOverSteps(work.request, array)) continue;
    const std::string name = work[array].name;
    const ArrayId shadow = work.addArray(name, Type::Float32, Space::Temporary, work[array].shape);
    redirect(work, program.nest.body, array, shadow);
    shadows.before.push_back(copying(work, shadow, array, "widening " + name));
    shadows.after.push_back(copying(work, array, shadow, "rounding " + name));
  }
  return shadows;
}

}  // namespace ndk::schedule
