#include "compiler/sema/declarations.h"

#include <algorithm>
#include <functional>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/fixed_values.h"
#include "compiler/sema/shapes.h"
#include "compiler/support/limits.h"
#include "compiler/support/text.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Variable;
using ElementVisitor = std::function<void(std::size_t offset, const Node& value)>;

/// As many as the largest source can list.
constexpr std::size_t kMaxConstantElements = kMaxSourceBytes / 2;

bool isList(const syntax::Expr* node) { return node->kind == ExprKind::List; }
bool isKnown(std::span<const Expr> shape) { return std::ranges::count(shape, Expr()) == 0; }
std::size_t extentOf(Expr dim) { return static_cast<std::size_t>(*dim.integer()); }

/// Stops growing once it is past every limit.
std::size_t elementCount(std::span<const Expr> shape) {
  constexpr std::size_t kMany = std::size_t{1} << 30;
  std::size_t count = 1;
  for (const Expr dim : shape) count = std::min(kMany, count * std::min(kMany, extentOf(dim)));
  return count;
}

std::vector<Expr> indicesOf(std::size_t offset, std::span<const Expr> shape) {
  std::vector<Expr> indices(shape.size());
  for (std::size_t dim = shape.size(); dim-- > 0; offset /= extentOf(shape[dim])) {
    indices[dim] =
        shape[dim].context().integer(static_cast<std::int64_t>(offset % extentOf(shape[dim])));
  }
  return indices;
}

void forEachLeaf(const syntax::Expr& node, const std::function<void(const syntax::Expr&)>& visit) {
  if (!isList(&node)) return visit(node);
  for (const syntax::Expr* entry : node.operands) forEachLeaf(*entry, visit);
}

/// Emits the statement that brings a local into scope.
void introduce(Context& cx, ir::Stmt&& stmt, ir::Block* hoisted) {
  if (hoisted == nullptr) return cx.out.emit(std::move(stmt));
  hoisted->push_back(std::move(stmt));
}

[[gnu::noinline]] Symbol localScalar(Context& cx, const Variable& variable, ir::Block* hoisted) {
  const std::string_view name = variable.name.text;
  const Value initial = variable.value != nullptr ? lowerExpr(cx, *variable.value) : Value{};
  MaybeType type;
  if (variable.type.text != "auto") {
    type = cx.scopes.typeNamed(variable.type);
  } else if (initial) {
    type = initial.type();
  } else if (variable.value == nullptr) {
    cx.reporter.error("unknown-type", variable.name.range,
                      "`auto` needs a value to take its type from");
  }
  Symbol symbol{variable.isConst ? Symbol::Kind::Value : Symbol::Kind::Place,
                variable.isConst ? "const" : "a local"};
  if (!type) return symbol;

  const Expr zero = cx.exprs.integer(0, *type);
  const Expr start = variable.value != nullptr
                         ? convertImplicitly(cx.reporter, initial, type, variable.value->range)
                         : zero;
  if (variable.isConst && (!start || start.isLaunchInvariant() || hoisted == nullptr)) {
    symbol.value = {cx.out.freeze(start, name)};
    return symbol;
  }
  Expr local;
  if (hoisted == nullptr) {
    local = cx.out.variable(name, start ? start : zero);
  } else {
    local = cx.exprs.mutableVariable(std::string(name), *type);
    introduce(cx, ir::makeLet(local, zero), hoisted);
    cx.out.assign(local, start);
  }
  symbol.value = {local};
  symbol.place = {.wholeType = type, .variable = local};
  return symbol;
}

std::vector<Expr> fixedShape(Context& cx, const Variable& variable) {
  limitRank(variable, 0, cx.reporter);
  std::vector<Expr> shape;
  for (const Node* dim : variable.shape) {
    std::optional<std::int64_t> extent;
    const bool isOpen = dim->kind == ExprKind::Inferred || dim->kind == ExprKind::AnySize ||
                        dim->kind == ExprKind::Ellipsis;
    if (!isOpen) {
      extent = lowerConstantInteger(cx, *dim, "the size of this array");
    } else if (dim->kind == ExprKind::Inferred && shape.empty() && variable.value != nullptr &&
               isList(variable.value)) {
      extent = std::ssize(variable.value->operands);
    } else {
      cx.reporter.error("invalid-shape", dim->range, "`{}` needs a size for this dim",
                        variable.name.text);
    }
    if (extent && *extent < 0) {
      cx.reporter.error("invalid-shape", dim->range, "the size {} is negative", *extent);
      extent.reset();
    }
    shape.push_back(extent ? cx.exprs.integer(*extent) : Expr());
  }
  // A flat list counts elements, not rows.
  if (variable.shape[0]->kind == ExprKind::Inferred && isKnown(shape) &&
      std::ranges::none_of(variable.value->operands, isList)) {
    const auto row = static_cast<std::int64_t>(elementCount(std::span(shape).subspan(1)));
    shape[0] = (shape[0] + (row - 1)) / row;
  }
  return shape;
}

// As in C, a list may be flat, and what it leaves out is zero.
void forEachElement(Context& cx, const Node& list, std::span<const Expr> shape, std::size_t offset,
                    const ElementVisitor& visit) {
  if (shape.empty()) return visit(offset, list);
  if (!isList(&list)) {
    cx.reporter.error("shape-mismatch", list.range, "expected a list in braces, found one value");
    return;
  }
  const std::span<const Expr> inner =
      std::ranges::any_of(list.operands, isList) ? shape.subspan(1) : std::span<const Expr>();
  const std::size_t room = elementCount(shape.first(shape.size() - inner.size()));
  if (list.operands.size() > room) {
    cx.reporter.error("shape-mismatch", list[room].range,
                      "the list has {}, but there is room for {}",
                      counted(list.operands.size(), "entry", "entries"), room);
    return;
  }
  for (std::size_t k = 0; k < list.operands.size(); ++k) {
    forEachElement(cx, list[k], inner, offset + k * elementCount(inner), visit);
  }
}

[[gnu::noinline]] Symbol localArray(Context& cx, const Variable& variable, ir::Block* hoisted) {
  const auto view = std::make_shared<ArrayView>();
  view->type = cx.scopes.typeNamed(variable.type);
  view->shape = fixedShape(cx, variable);
  view->isWritable = !variable.isConst;
  view->id = cx.out.addArray({.name = std::string(variable.name.text),
                              .type = view->type.value_or(Type::Bool),
                              .space = ir::Space::Local,
                              .shape = view->shape,
                              .declaration = variable.name.range});
  const Symbol symbol{
      .kind = Symbol::Kind::Array, .role = variable.isConst ? "const" : "a local", .array = view};
  if (!isKnown(view->shape)) {
    if (variable.value != nullptr)
      forEachLeaf(*variable.value, [&](const Node& leaf) { lowerExpr(cx, leaf); });
    return symbol;
  }

  const auto elementBytes = static_cast<std::size_t>(sizeOf(cx.kernel[view->id].type));
  cx.budget.countLocalArray(variable.name.text, variable.name.range,
                            elementCount(view->shape) * elementBytes);
  introduce(cx, ir::makeAllocate(view->id), hoisted);
  if (variable.value == nullptr) return symbol;
  forEachElement(cx, *variable.value, view->shape, 0, [&](std::size_t offset, const Node& node) {
    const Place place{.wholeType = view->type,
                      .array = view,
                      .indices = indicesOf(offset, view->shape),
                      .range = node.range};
    cx.places.store(place, lowerExpr(cx, node), node.range);
  });
  return symbol;
}

Expr constantElement(Context& cx, const Node& node, MaybeType type) {
  return lowerFixedValue(cx, node, type, "not-constant",
                         "a constant must be known at compile time");
}

}  // namespace

void lowerDeclaration(Context& cx, const syntax::Stmt& stmt, ir::Block* hoisted) {
  for (const Variable& variable : stmt.variables) {
    cx.scopes.declare(variable.name, variable.shape.empty() ? localScalar(cx, variable, hoisted)
                                                            : localArray(cx, variable, hoisted));
  }
}

Symbol lowerConstant(Unit& unit, const Variable& variable) {
  ir::Kernel unused;
  Context cx(unit, unused);
  const MaybeType type = cx.scopes.typeNamed(variable.type);
  Symbol symbol{.role = "a constant", .declaration = variable.name.range};
  if (variable.shape.empty()) {
    symbol.kind = Symbol::Kind::Value;
    symbol.value = {constantElement(cx, *variable.value, type)};
    return symbol;
  }
  cx.mode = Mode::Fixed;
  const std::vector<Expr> shape = fixedShape(cx, variable);
  if (!type || !isKnown(shape)) return symbol;
  cx.unit.constantElements += elementCount(shape);
  if (cx.unit.constantElements > kMaxConstantElements) {
    cx.reporter.pastLimit(variable.name.range,
                          "with `{}`, the constants are past the limit of {} elements",
                          variable.name.text, kMaxConstantElements);
  }
  ir::Array table{.name = std::string(variable.name.text),
                  .type = *type,
                  .space = ir::Space::Constant,
                  .shape = shape,
                  .declaration = variable.name.range,
                  .contents = std::vector<Bits>(elementCount(shape))};
  forEachElement(cx, *variable.value, shape, 0, [&](std::size_t offset, const Node& node) {
    if (const Expr element = constantElement(cx, node, type))
      table.contents[offset] = element.bits();
  });
  symbol.kind = Symbol::Kind::Array;
  symbol.array = std::make_shared<ArrayView>(ArrayView{
      .table = std::make_shared<ir::Array>(std::move(table)), .type = type, .shape = shape});
  return symbol;
}

}  // namespace ndk::sema
