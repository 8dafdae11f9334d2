#include "compiler/variant/workspace.h"

#include <algorithm>

namespace ndk::middle {

using namespace ir;

namespace {

Attributes attributesOfCode(const Kernel& kernel) {
  std::optional<Attributes> common;
  if (kernel.callees.empty()) return kernel.attributes;
  const auto add = [&](const Attributes& own) {
    if (!common) common = own;
    common->strict |= own.strict;
    common->fast &= own.fast;
  };
  forEachStmt(kernel.body, [&](const Stmt& stmt) {
    // A pass gives its own accesses no place in the source.
    if (stmt.site == SiteId::None || kernel[stmt.site].range.end == 0) return;
    add(kernel.attributesAt(stmt.site));
  });
  if (!common) common = kernel.attributes;
  for (const Attributes& callee : kernel.callees) {
    if (callee.holdsEverywhere) add(callee);
  }
  return *common;
}

}  // namespace

Workspace::Workspace(const Request& request)
    : request(request),
      context(*request.kernel.context),
      facts(request.facts),
      attributes(attributesOfCode(request.kernel)),
      assume(request.call, request.aheadOfTime, tuned("magnify", 1), request.hostVariables),
      algebra(context),
      arrays(request.kernel.arrays),
      operators(request.kernel.operators) {
  variant.target = request.target.kind;
  for (const Expr guard : request.guards) assume.impose(guard);
  for (std::size_t id = 0; id < arrays.size(); ++id) {
    if (arrays[id].space == Space::Temporary)
      temporaries.emplace_back(static_cast<ArrayId>(id), bytesOf(context, arrays[id]));
  }
}

Layout rowMajor(Workspace& work, const std::vector<Expr>& shape) {
  Layout layout{std::vector<Expr>(shape.size()), std::vector<int>(shape.size())};
  Expr stride = work.integer(1);
  for (std::size_t dim = shape.size(); dim-- > 0;) {
    layout.strides[dim] = stride;
    layout.depth[dim] = static_cast<int>(shape.size() - 1 - dim);
    stride = stride * shape[dim];
  }
  return layout;
}

ArrayId Workspace::addArray(std::string name, Type type, Space space, std::vector<Expr> shape) {
  const auto id = static_cast<ArrayId>(arrays.size());
  layouts.push_back(rowMajor(*this, shape));
  arrays.push_back(
      {.name = std::move(name), .type = type, .space = space, .shape = std::move(shape)});
  if (space == Space::Temporary) temporaries.emplace_back(id, bytesOf(context, arrays.back()));
  return id;
}

Expr Workspace::processors() {
  const int forced = tuned("processors", 0);
  return forced > 0 ? integer(forced) : context.size(rt::SizeOp::Processors);
}

Expr Workspace::elementCount(ArrayId id) {
  Expr count = integer(1);
  for (const Expr extent : (*this)[id].shape) count = count * extent;
  return count;
}

Expr Workspace::itemCount(const std::vector<Dimension>& axes) {
  Expr count = integer(1);
  for (const Dimension& axis : axes) count = count * axis.extent;
  return count;
}

Expr Workspace::offsetOf(ArrayId id, const std::vector<Expr>& indices) {
  Expr offset = integer(0);
  for (std::size_t dim = 0; dim < indices.size(); ++dim) {
    offset = offset + indices[dim] * layoutOf(id).strides[dim];
  }
  return algebra.canonical(offset);
}

// The low bits of a number are congruent to the number, which proves `x - (x & 3)` aligned.
Expr Workspace::withoutMasks(Expr value, std::int64_t factor) {
  Expr sum = integer(0);
  for (const auto& [monomial, coefficient] : algebra.polynomialOf(value)) {
    Expr term = integer(coefficient);
    for (const Expr atom : monomial) {
      const auto mask = atom.op() == Op::And ? atom[1].integer() : std::nullopt;
      term = term * (mask && (*mask & (factor - 1)) == factor - 1 ? atom[0] : atom);
    }
    sum = sum + term;
  }
  return sum;
}

bool Workspace::isMultiple(Expr value, std::int64_t factor) {
  if (factor == 1) return true;
  const auto choosesAmongMultiples = [&](Expr atom) {
    if (atom.op() != Op::Min && atom.op() != Op::Max) return false;
    return isMultiple(atom[0], factor) && isMultiple(atom[1], factor);
  };
  const auto hasFactor = [&](const auto& term) { return term.second % factor == 0; };
  // No guard can speak of a variable of the host, so its factors are asked about instead.
  Rewriter asVarying([&](Expr node) { return isHostVariable(node) ? newIndex("step") : node; });
  const Polynomial& polynomial = algebra.polynomialOf(asVarying(withoutMasks(value, factor)));
  for (const auto& [varying, invariant] : algebra.byVaryingPart(polynomial)) {
    if (std::ranges::all_of(algebra.polynomialOf(invariant), hasFactor)) continue;
    if (std::ranges::any_of(varying, choosesAmongMultiples)) continue;
    if (!assume.require(eq(invariant & (factor - 1), 0))) return false;
  }
  return true;
}

bool Workspace::isAligned(ArrayId id, Expr offset, int count) {
  if (!isMultiple(offset, count)) return false;
  const Array& array = (*this)[id];
  if (array.space != Space::Parameter) return true;
  const Expr misalignment = context.size(rt::SizeOp::Misalignment, static_cast<int>(id));
  return assume.require(eq(misalignment & (count * sizeOf(array.type) - 1), 0));
}

void Workspace::remark(Remark remark) {
  while (origins.contains(remark.site)) remark.site = origins[remark.site];
  if (trials_ == 0 && std::ranges::count(remarks, remark) == 0)
    remarks.push_back(std::move(remark));
}

int Workspace::tuned(std::string_view name, int choice) const {
  const auto found = request.tuning.find(name);
  return found == request.tuning.end() ? choice : found->second;
}

Stmt loopOverItems(const Dimension& dimension, Block body) {
  Context& context = dimension.index.context();
  Stmt loop = makeFor(dimension.index, context.integer(0), dimension.extent, context.integer(1),
                      std::move(body));
  loop.loopKind = LoopKind::Parallel;
  loop.reorder = true;
  return loop;
}

Expr define(Block& out, std::string name, Expr value) {
  const Expr variable = value.context().variable(std::move(name), value.type());
  out.push_back(makeLet(variable, value));
  return variable;
}

Expr load(const Workspace& work, Block& out, Element element) {
  const Array& array = work[element.array];
  const Expr variable = work.context.variable(array.name, array.type);
  out.push_back(makeLoad(variable, std::move(element)));
  return variable;
}

}  // namespace ndk::middle
