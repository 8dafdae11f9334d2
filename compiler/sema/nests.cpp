#include "compiler/sema/nests.h"

#include <algorithm>
#include <ranges>

#include "compiler/sema/local_arrays.h"
#include "compiler/sema/loops.h"
#include "compiler/support/invariant.h"

namespace ndk::sema {
namespace {

using ir::Marking;

/// A 4x4 matrix is written out. More would make code grow, and spill registers on a GPU.
constexpr std::int64_t kMostWrittenOut = 16;

/// Moves each variable that `written` names into a cell, until `moveBack`.
class SharedVariables {
 public:
  SharedVariables(Context& cx, const Names& written, SourceRange range) : cx_(cx) {
    std::vector<std::string_view> names(written.begin(), written.end());
    std::ranges::sort(names);
    for (const std::string_view name : names) {
      const Symbol* symbol = cx.scopes.find(name);
      if (symbol == nullptr || !cx.places.resolve(symbol->place).variable) continue;
      const Expr variable = symbol->place.variable;
      const View cell =
          newLocal(cx, {name, symbol->declaration}, variable.type(), {}, Start::Undefined);
      cells_.push_back({variable, {.wholeType = variable.type(), .array = cell, .range = range}});
      cx.places.store(cells_.back().second, {variable}, range);
      cx.places.setCell(variable, cell);
    }
  }

  void moveBack() {
    for (const auto& [variable, cell] : cells_) {
      cx_.places.setCell(variable, nullptr);
      cx_.out.assign(variable, cx_.places.read(cell).expr);
    }
  }

 private:
  Context& cx_;
  std::vector<std::pair<Expr, Place>> cells_;
};

/// True if the bounds of `axis` use one of `earlier`. Reports a serial axis that uses a parallel
/// one.
bool usesEarlier(Context& cx, const NestAxis& axis, std::span<const NestAxis> earlier) {
  Names mentioned;
  collectMentions(*axis.extent, mentioned);
  bool uses = false;
  for (const NestAxis& other : earlier) {
    if (!mentioned.contains(other.name.text)) continue;
    uses = true;
    if (axis.axis.marking != Marking::Serial || other.axis.marking == Marking::Serial) continue;
    cx.reporter
        .error("invalid-axis", axis.extent->range,
               "the bounds of the serial axis `{}` use `{}`, which is not marked serial",
               axis.name.text, other.name.text)
        .hint("serial axes are outermost: write this one as a `for` in the body");
  }
  return uses;
}

/// Gives the code that must run just before the axis's loop. That of bounds which use no earlier
/// axis is emitted now, so it runs once.
ir::Block lowerBounds(Context& cx, NestAxis& axis, std::span<const NestAxis> earlier) {
  if (axis.extent == nullptr) return {};
  ir::Block code = cx.out.capture([&] {
    const std::array<Expr, 3> range = lowerRange(cx, *axis.extent);
    axis.axis.begin = cx.out.freeze(range[0]);
    axis.axis.end = cx.out.freeze(range[1]);
    axis.axis.step = cx.out.freeze(range[2]);
  });
  if (usesEarlier(cx, axis, earlier)) return code;
  cx.out.append(std::move(code));
  return {};
}

/// `body` in the loop of `axis`. `site` says which nest that belongs to.
ir::Block loopOver(Context& cx, const ir::Axis& axis, ir::Site site, ir::Block&& body) {
  if (!axis.begin || !axis.end || !axis.step) return {};
  return cx.out.capture([&] {
    ir::Stmt loop = makeFor(axis.index, axis.begin, axis.end, axis.step, std::move(body));
    loop.site = cx.out.site(axis.range);
    site.range = axis.range;
    site.marking = axis.marking;
    site.callee = cx.out.callee;
    cx.kernel.sites.back() = std::move(site);
    cx.out.emit(std::move(loop));
  });
}

bool isWellFormed(Context& cx, const syntax::Stmt& nest) {
  if (nest.axes.size() > kMaxRank)
    cx.reporter.pastLimit(nest.axes[kMaxRank].range, "the nest is past the limit of {} axes",
                          kMaxRank);
  const auto faulty = std::ranges::find_if(nest.axes, [](const syntax::Axis& axis) {
    return axis.name.text.empty() || axis.extent->kind == syntax::ExprKind::AnySize;
  });
  if (faulty == nest.axes.end()) return true;
  cx.reporter.error("invalid-axis", faulty->range, "an axis of a nest needs a name and a range")
      .hint("write `for [i in n]`");
  return false;
}

}  // namespace

Marking markingOf(const syntax::Axis& axis) {
  if (axis.marking.text.empty()) return Marking::None;
  return axis.marking.text == "serial" ? Marking::Serial : Marking::Parallel;
}

NestAxis nestAxis(Context& cx, const syntax::Axis& axis, syntax::Name name) {
  const Expr index = cx.exprs.variable(std::string(name.text), Type::Int64);
  return {name, axis.extent, {.index = index, .marking = markingOf(axis), .range = axis.range}};
}

void lowerNest(Context& cx, std::vector<NestAxis> axes, const Names& written,
               const std::function<void()>& item) {
  SharedVariables shared(cx, written, axes[0].axis.range);
  std::vector<std::pair<ir::Axis, ir::Block>> loops;
  std::vector<ir::Axis> parallel;
  for (NestAxis& axis : axes) {
    ir::Block bounds = lowerBounds(cx, axis, std::span(axes).first(loops.size()));
    loops.emplace_back(axis.axis, std::move(bounds));
    if (axis.axis.marking != Marking::Serial) parallel.push_back(axis.axis);
    if (axis.name.text.empty()) continue;
    cx.scopes.declare(axis.name, {Symbol::Kind::Value, "an axis", {}, {axis.axis.index}});
  }
  cx.nests.push_back({axes[0].axis.range.begin, std::move(parallel)});
  ir::Block code = cx.out.capture(item);
  cx.nests.pop_back();

  const int nest = cx.exprs.freshLabel();
  for (const bool isSerial : {false, true}) {
    for (auto& [axis, bounds] : loops | std::views::reverse) {
      if ((axis.marking == Marking::Serial) != isSerial) continue;
      ir::append(bounds, loopOver(cx, axis, {.nest = nest}, std::move(code)));
      code = std::move(bounds);
    }
  }
  cx.out.append(std::move(code));
  shared.moveBack();
}

void lowerKernelAsNest(Context& cx, const syntax::Kernel& kernel, std::vector<NestAxis> axes) {
  if (axes.empty()) return lowerKernelBody(cx, kernel.body);
  Names written;
  for (const syntax::Variable& output : kernel.outputs) written.insert(output.name.text);
  lowerNest(cx, std::move(axes), written, [&] { lowerKernelBody(cx, kernel.body); });
}

void lowerNestStatement(Context& cx, Exits exits, const syntax::Stmt& stmt) {
  if (!isWellFormed(cx, stmt)) return;
  std::vector<NestAxis> axes;
  for (const syntax::Axis& axis : stmt.axes) axes.push_back(nestAxis(cx, axis, axis.name));
  Names written = cx.unit.writes.of(*stmt.children[0]);
  for (const syntax::Axis& axis : stmt.axes) written.merge(writesOf(*axis.extent, cx.unit.callees));
  const Scopes::Guard scope(cx.scopes);
  lowerNest(cx, std::move(axes), written, [&] {
    JumpTarget end = cx.out.target();
    exits.onContinue = &end;
    exits.onBreak = exits.onReturn = nullptr;
    exits.isInNest = true;
    ir::Block block = lowerNested(cx, exits, *stmt.children[0]);
    cx.out.enclose(end, std::move(block));
  });
}

bool isWrittenOut(std::span<const Expr> shape) {
  std::int64_t count = 1;
  for (const Expr dim : shape) {
    const std::int64_t extent = dim.integer().value_or(0);
    if (extent <= 0 || extent > kMostWrittenOut / count) return false;
    count *= extent;
  }
  return true;
}

std::vector<std::vector<Expr>> allIndices(std::span<const Expr> shape) {
  std::vector<std::vector<Expr>> all(1);
  for (const Expr extent : shape) {
    invariant(extent && extent.integer(), "a shape that is written out is not constant");
    for (const std::vector<Expr>& outer : std::exchange(all, {})) {
      for (std::int64_t index = 0; index < *extent.integer(); ++index)
        all.emplace_back(outer).push_back(extent.context().integer(index));
    }
  }
  return all;
}

std::vector<Expr> newIndices(Context& cx, std::size_t rank) {
  std::vector<Expr> indices;
  for (std::size_t dim = 0; dim < rank; ++dim)
    indices.push_back(cx.exprs.variable(fmt::format("i{}", dim), Type::Int64));
  return indices;
}

void emitImpliedNest(Context& cx, Indices indices, std::span<const Expr> shape, SourceRange range,
                     ir::Block&& item) {
  const Expr zero = cx.exprs.integer(0), one = cx.exprs.integer(1);
  const int nest = cx.exprs.freshLabel();
  ir::Block code = std::move(item);
  for (std::size_t dim = shape.size(); dim-- > 0;) {
    code = loopOver(cx, {indices[dim], zero, shape[dim], one, Marking::Parallel, range},
                    {.nest = nest, .isImplied = true}, std::move(code));
  }
  cx.out.append(std::move(code));
}

}  // namespace ndk::sema
