#include "compiler/sema/declarations.h"

#include <algorithm>
#include <functional>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/array_assignments.h"
#include "compiler/sema/array_expressions.h"
#include "compiler/sema/attributes.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/fixed_values.h"
#include "compiler/sema/local_arrays.h"
#include "compiler/sema/ranks.h"
#include "compiler/sema/shapes.h"
#include "compiler/sema/views.h"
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

bool isConstant(std::span<const Expr> shape) {
  return std::ranges::all_of(shape, [](Expr dim) { return dim && dim.integer(); });
}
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
  readAttributes(cx, variable, Owner::Local, {});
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

Expr constantDim(Context& cx, const Node& dim, std::string_view owner) {
  const Expr size = lowerLocalDim(cx, dim, owner);
  return size && lowerConstantInteger(cx, dim, "the size of this array") ? size : Expr();
}

std::vector<Expr> lowerShape(Context& cx, const Variable& variable) {
  limitRank(variable, 0, cx.reporter);
  std::vector<Expr> shape;
  for (const Node* dim : variable.shape) {
    if (dim->kind == ExprKind::Inferred && shape.empty() && variable.value != nullptr &&
        isList(variable.value)) {
      shape.push_back(cx.exprs.integer(std::ssize(variable.value->operands)));
    } else {
      const auto lower = cx.mode == Mode::Fixed ? constantDim : lowerLocalDim;
      shape.push_back(lower(cx, *dim, variable.name.text));
    }
  }
  // A flat list counts elements, not rows.
  const auto isRow = [&](const Node* entry) { return rankOf(cx, *entry) > 0; };
  if (variable.shape[0]->kind == ExprKind::Inferred && isConstant(shape) &&
      std::ranges::none_of(variable.value->operands, isRow)) {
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

/// A list of scalars may be flat, or leave elements out.
View localFromList(Context& cx, const Variable& variable, MaybeType type,
                   const std::vector<Expr>& shape, ir::Block* hoisted) {
  View view = newLocal(cx, variable.name, type, shape, Start::Zeros, hoisted);
  if (!isConstant(shape)) {
    forEachLeaf(*variable.value, [&](const Node& leaf) { lowerExpr(cx, leaf); });
    return view;
  }
  forEachElement(cx, *variable.value, shape, 0, [&](std::size_t offset, const Node& node) {
    const Place place = elementOf(view, indicesOf(offset, shape), node.range);
    cx.places.store(place, lowerExpr(cx, node), node.range);
  });
  return view;
}

bool isListOfScalars(Context& cx, const Variable& variable, std::span<const Expr> shape) {
  bool hasArray = false;
  forEachLeaf(*variable.value, [&](const Node& leaf) { hasArray |= rankOf(cx, leaf) > 0; });
  const auto mayBeConstant = [&](Expr dim) {
    return !dim || dim.integer() || cx.undecided.covers(dim);
  };
  return isList(variable.value) && !hasArray && std::ranges::all_of(shape, mayBeConstant);
}

View localWithShape(Context& cx, const Variable& variable, ir::Block* hoisted) {
  const MaybeType type = cx.scopes.typeNamed(variable.type);
  const std::vector<Expr> shape = lowerShape(cx, variable);
  if (variable.value == nullptr)
    return newLocal(cx, variable.name, type, shape, Start::Zeros, hoisted);
  if (isListOfScalars(cx, variable, shape))
    return localFromList(cx, variable, type, shape, hoisted);
  View view = newLocal(cx, variable.name, type, shape, Start::Undefined, hoisted);
  assignArray(cx, view, lowerArrayFor(cx, *variable.value, view), variable.value->range);
  return view;
}

/// `auto r = e;`, where `e` is an array.
View localCopy(Context& cx, const Variable& variable, ir::Block* hoisted) {
  const ArrayValue value = lowerArray(cx, *variable.value);
  if (value.isFresh && hoisted == nullptr) {
    cx.kernel.arrays[static_cast<std::size_t>(value.view->id)].name = variable.name.text;
    return value.view;
  }
  View view =
      value ? newLocalLike(cx, variable.name, elementType(cx, value), value, hoisted) : nullptr;
  if (!view)
    return newLocal(cx, variable.name, {}, std::vector<Expr>(rankOf(cx, *variable.value)),
                    Start::Zeros);
  assignArray(cx, view, value, variable.value->range);
  return view;
}

[[gnu::noinline]] Symbol localArray(Context& cx, const Variable& variable, ir::Block* hoisted) {
  ArrayView view = *(variable.shape.empty() ? localCopy : localWithShape)(cx, variable, hoisted);
  view.isWritable = !variable.isConst;
  const ArrayAttributes attributes = readAttributes(cx, variable, Owner::Local, view);
  if (!attributes.boundary.empty()) setModes(view, attributes);
  return {.kind = Symbol::Kind::Array,
          .role = variable.isConst ? "const" : "a local",
          .array = std::make_shared<ArrayView>(std::move(view))};
}

bool declaresArray(const Context& cx, const Variable& variable) {
  return !variable.shape.empty() || (variable.type.text == "auto" && variable.value != nullptr &&
                                     rankOf(cx, *variable.value) > 0);
}

Expr constantElement(Context& cx, const Node& node, MaybeType type) {
  return lowerFixedValue(cx, node, type, "not-constant",
                         "a constant must be known at compile time");
}

}  // namespace

void lowerDeclaration(Context& cx, const syntax::Stmt& stmt, ir::Block* hoisted) {
  for (const Variable& variable : stmt.variables) {
    cx.scopes.declare(variable.name, declaresArray(cx, variable)
                                         ? localArray(cx, variable, hoisted)
                                         : localScalar(cx, variable, hoisted));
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
  const std::vector<Expr> shape = lowerShape(cx, variable);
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
