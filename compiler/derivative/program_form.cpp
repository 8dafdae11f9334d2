#include "compiler/derivative/program_form.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/analysis/safety/nests.h"
#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;
using safety::AxisRole;

void readAccessFacts(Draft& draft, Stmt& access, const safety::SiteFacts& facts) {
  if (access.kind == StmtKind::Atomic && access.results.empty() && access.combine <= Combine::Xor) {
    access.kind = StmtKind::Accumulate;
    access.operands[0] = convert(access.operands[0], computeTypeOf(access.operands[0].type()));
  }
  if (facts.isShared()) draft.contending.insert(access.site);
  if (facts.mayRace) draft.racing[access.site].isStore = access.kind == StmtKind::Store;
  Modes modes = draft.kernel.modesOf(access);
  for (std::size_t dim = 0; dim < modes.boundary.size(); ++dim) {
    if (facts.indices[dim].settlement == safety::Settlement::Proved)
      modes.boundary[dim] = Boundary::None;
  }
  const auto isSet = [](Boundary mode) { return mode != Boundary::None; };
  draft[access.site].modes =
      std::ranges::any_of(modes.boundary, isSet) ? std::optional(modes) : std::nullopt;
}

using Roles = std::map<SiteId, AxisRole>;

void makeNestOfAxes(Draft& draft, const safety::Facts& facts, Roles& roles) {
  Kernel& kernel = draft.kernel;
  std::vector<int> order = facts.serialOrder;
  for (int k = 0; k < std::ssize(kernel.axes); ++k) {
    if (!facts.axes[k].isSerial()) order.push_back(k);
  }
  const int nest = draft.context().freshLabel();
  for (const int k : order | std::views::reverse)
    roles[draft.wrapBodyIn(kernel.axes[k], nest)] = facts.axes[k].role;
  kernel.axes.clear();
  kernel.attributes.block.clear();
}

/// A serial axis that passes nothing between items goes inside them, where it needs no launches.
void separateSerialAxes(Draft& draft, Block& block, const Roles& roles) {
  const auto isInItem = [&](const Stmt& axis) {
    return roles.at(axis.site) == AxisRole::ThreadLoop;
  };
  for (Stmt& stmt : block) {
    if (draft.isNest(stmt) && roles.contains(stmt.site)) {
      const AxisRole role = roles.at(stmt.site);
      draft[stmt.site].marking = Marking::Parallel;
      if (role == AxisRole::LaunchLoop ||
          (role == AxisRole::ThreadLoop && !moveAxesInside(draft, stmt, isInItem)))
        stmt.site = draft.siteAt(stmt.site);
    }
    separateSerialAxes(draft, stmt.body, roles);
    separateSerialAxes(draft, stmt.otherwise, roles);
  }
}

/// What stands for the size of each `:` dim, in the order in which `signatureOf` names them.
ExprMap sizesOfOpenDims(const Kernel& kernel, const rt::Signature& original) {
  ExprMap sizes;
  int dummy = static_cast<int>(original.dummies.size());
  for (int k = 0; k < std::ssize(original.parameters); ++k) {
    const std::vector<Expr>& shape = kernel.arrays[k].shape;
    auto dim = static_cast<int>(shape.size() - original.parameters[k].dims.size());
    for (const rt::Dim& declared : original.parameters[k].dims) {
      const Expr extent = kernel.context->size(rt::SizeOp::Extent, k, dim);
      if (declared.kind == rt::Dim::Kind::Any) {
        sizes[extent] = kernel.context->size(rt::SizeOp::Dummy, dummy++);
      } else if (k >= inputCountOf(original)) {
        sizes[extent] = shape[dim];
      }
      ++dim;
    }
  }
  return sizes;
}

Block initialise(Draft& draft, ArrayId local, Expr initial, ArrayId source) {
  Block code{makeAllocate(local)};
  code[0].isZeroed = !initial && source == ArrayId::None;
  if (source != ArrayId::None) append(code, draft.copyArray(local, source));
  if (initial) append(code, draft.fill(local, initial));
  return code;
}

}  // namespace

void makeProgramForm(Draft& draft, const safety::Facts& facts) {
  Kernel& kernel = draft.kernel;
  if (!facts.contending.empty()) safety::putSerialAxesFirst(kernel, facts);
  Roles roles;
  expandStmts(kernel.body, [&](Stmt stmt, Block& out) {
    if (stmt.isAccess()) readAccessFacts(draft, stmt, facts[stmt.site]);
    if (draft.isNest(stmt)) roles[stmt.site] = facts[stmt.site].axis->role;
    // A call of the original prints, and makes its assertions.
    if (stmt.kind != StmtKind::Assert && stmt.kind != StmtKind::Print)
      out.push_back(std::move(stmt));
  });
  for (Array& array : kernel.arrays) {
    array.boundary.clear();
    array.outside = {};
  }
  makeNestOfAxes(draft, facts, roles);
  separateSerialAxes(draft, kernel.body, roles);
}

bool moveAxesInside(Draft& draft, Stmt& nest, const std::function<bool(const Stmt&)>& isSerial) {
  const std::vector<const Stmt*> axes = draft.kernel.axesFrom(nest);
  Block parallel, serial;
  ExprSet moved;
  for (const Stmt* axis : axes) {
    if (axis != axes.back() && axis->body.size() > 1) return false;
    if (!isSerial(*axis) && mentionsAny(axis->operands, moved)) return false;
    if (isSerial(*axis)) moved.insert(axis->results[0]);
    Block& side = isSerial(*axis) ? serial : parallel;
    side.push_back({.kind = StmtKind::For, .results = axis->results, .operands = axis->operands});
    side.back().site = axis->site;
  }
  Block item = std::move(itemOf(draft.kernel, nest));
  for (Stmt& loop : serial | std::views::reverse) {
    loop.site = draft.siteAt(loop.site);
    loop.body = std::exchange(item, {});
    item.push_back(std::move(loop));
  }
  nest = std::move(draft.makeNest(std::move(parallel), std::move(item))[0]);
  return true;
}

void takeSignature(Draft& draft, const rt::Signature& original) {
  const rt::Signature& signature = draft.signature;
  Kernel& kernel = draft.kernel;
  substituteEverywhere(kernel, sizesOfOpenDims(kernel, original));
  kernel.name = signature.name;
  kernel.dummies = signature.dummies;
  const std::vector<Array> old = std::exchange(kernel.arrays, {});
  const int inputs = inputCountOf(original);
  const auto addParameter = [&](int model) {
    const rt::Parameter& declared = signature.parameters[kernel.arrays.size()];
    Array& array = kernel.arrays.emplace_back(Array{.name = declared.name,
                                                    .type = old[model].type,
                                                    .shape = old[model].shape,
                                                    .declaration = old[model].declaration,
                                                    .isOutput = declared.initialised,
                                                    .unchecked = old[model].unchecked});
    if (array.isOutput) array.initial = draft.context().integer(0, array.type);
  };
  for (int k = 0; k < inputs; ++k) addParameter(k);
  std::ranges::for_each(draft.request.seeds(), addParameter);
  std::ranges::for_each(draft.request.results(), addParameter);

  std::vector<ArrayId> places;
  Block start;
  for (const Array& array : old) {
    const auto own = static_cast<ArrayId>(places.size());
    if (array.isOutput) {
      const ArrayId local =
          places.emplace_back(draft.addLocal(array.name, array.type, array.shape));
      draft[local].declaration = array.declaration;
      append(start, initialise(draft, local, array.initial, array.isInPlace ? own : array.copyOf));
    } else if (array.space == Space::Parameter) {
      places.push_back(own);
    } else {
      places.push_back(static_cast<ArrayId>(kernel.arrays.size()));
      kernel.arrays.push_back(array);
    }
  }
  forEachStmt(kernel.body, [&](Stmt& stmt) {
    if (stmt.array != ArrayId::None) stmt.array = places[static_cast<std::size_t>(stmt.array)];
  });
  kernel.body.insert(kernel.body.begin(), start.begin(), start.end());
  for (const int input : draft.request.inputs) draft.inputs.push_back(static_cast<ArrayId>(input));
  for (const int output : draft.request.outputs) draft.outputs.push_back(places[output]);
}

}  // namespace ndk::derivative
