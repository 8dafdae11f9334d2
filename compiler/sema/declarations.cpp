#include <algorithm>

#include "compiler/sema/arithmetic.h"
#include "compiler/sema/lowering.h"
#include "compiler/sema/shapes.h"
#include "compiler/support/limits.h"
#include "compiler/support/text.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Variable;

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

}  // namespace

void Lowering::introduce(ir::Stmt&& stmt, ir::Block* hoisted) {
  if (hoisted == nullptr) return out_.emit(std::move(stmt));
  hoisted->push_back(std::move(stmt));
}

[[gnu::noinline]] Symbol Lowering::localScalar(const Variable& variable, ir::Block* hoisted) {
  const std::string_view name = variable.name.text;
  const Value initial = variable.value != nullptr ? value(*variable.value) : Value{};
  MaybeType type;
  if (variable.type.text != "auto") {
    type = scopes_.typeNamed(variable.type);
  } else if (initial) {
    type = initial.type();
  } else if (variable.value == nullptr) {
    reporter_.error("unknown-type", variable.name.range,
                    "`auto` needs a value to take its type from");
  }
  Symbol symbol{variable.isConst ? Symbol::Kind::Value : Symbol::Kind::Place,
                variable.isConst ? "const" : "a local"};
  if (!type) return symbol;

  const Expr zero = context_.integer(0, *type);
  const Expr start = variable.value != nullptr
                         ? convertImplicitly(reporter_, initial, type, variable.value->range)
                         : zero;
  if (variable.isConst && (!start || start.isLaunchInvariant() || hoisted == nullptr)) {
    symbol.value = {out_.freeze(start, name)};
    return symbol;
  }
  Expr local;
  if (hoisted == nullptr) {
    local = out_.variable(name, start ? start : zero);
  } else {
    local = context_.mutableVariable(std::string(name), *type);
    introduce(ir::makeLet(local, zero), hoisted);
    out_.assign(local, start);
  }
  symbol.value = {local};
  symbol.place = {.wholeType = type, .variable = local};
  return symbol;
}

std::vector<Expr> Lowering::fixedShape(const Variable& variable) {
  limitRank(variable, 0, reporter_);
  std::vector<Expr> shape;
  for (const Node* dim : variable.shape) {
    std::optional<std::int64_t> extent;
    const bool isOpen = dim->kind == ExprKind::Inferred || dim->kind == ExprKind::AnySize ||
                        dim->kind == ExprKind::Ellipsis;
    if (!isOpen) {
      extent = constantInteger(*dim, "the size of this array");
    } else if (dim->kind == ExprKind::Inferred && shape.empty() && variable.value != nullptr &&
               isList(variable.value)) {
      extent = std::ssize(variable.value->operands);
    } else {
      reporter_.error("invalid-shape", dim->range, "`{}` needs a size for this dim",
                      variable.name.text);
    }
    if (extent && *extent < 0) {
      reporter_.error("invalid-shape", dim->range, "the size {} is negative", *extent);
      extent.reset();
    }
    shape.push_back(extent ? context_.integer(*extent) : Expr());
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
void Lowering::forEachElement(const Node& list, std::span<const Expr> shape, std::size_t offset,
                              const ElementVisitor& visit) {
  if (shape.empty()) return visit(offset, list);
  if (!isList(&list)) {
    reporter_.error("shape-mismatch", list.range, "expected a list in braces, found one value");
    return;
  }
  const std::span<const Expr> inner =
      std::ranges::any_of(list.operands, isList) ? shape.subspan(1) : std::span<const Expr>();
  const std::size_t room = elementCount(shape.first(shape.size() - inner.size()));
  if (list.operands.size() > room) {
    reporter_.error("shape-mismatch", list[room].range, "the list has {}, but there is room for {}",
                    counted(list.operands.size(), "entry", "entries"), room);
    return;
  }
  for (std::size_t k = 0; k < list.operands.size(); ++k) {
    forEachElement(list[k], inner, offset + k * elementCount(inner), visit);
  }
}

[[gnu::noinline]] Symbol Lowering::localArray(const Variable& variable, ir::Block* hoisted) {
  const auto view = std::make_shared<ArrayView>();
  view->type = scopes_.typeNamed(variable.type);
  view->shape = fixedShape(variable);
  view->isWritable = !variable.isConst;
  view->id = out_.addArray({.name = std::string(variable.name.text),
                            .type = view->type.value_or(Type::Bool),
                            .space = ir::Space::Local,
                            .shape = view->shape,
                            .declaration = variable.name.range});
  const Symbol symbol{
      .kind = Symbol::Kind::Array, .role = variable.isConst ? "const" : "a local", .array = view};
  if (!isKnown(view->shape)) {
    if (variable.value != nullptr)
      forEachLeaf(*variable.value, [&](const Node& leaf) { value(leaf); });
    return symbol;
  }

  const auto elementBytes = static_cast<std::size_t>(sizeOf(kernel_[view->id].type));
  budget_.countLocalArray(variable.name.text, variable.name.range,
                          elementCount(view->shape) * elementBytes);
  introduce(ir::makeAllocate(view->id), hoisted);
  if (variable.value == nullptr) return symbol;
  forEachElement(*variable.value, view->shape, 0, [&](std::size_t offset, const Node& node) {
    const Place place{.wholeType = view->type,
                      .array = view,
                      .indices = indicesOf(offset, view->shape),
                      .range = node.range};
    places_.store(place, value(node), node.range);
  });
  return symbol;
}

Expr Lowering::constantElement(const Node& node, MaybeType type) {
  return fixedValue(node, type, "not-constant", "a constant must be known at compile time");
}

Symbol Lowering::constant(const Variable& variable) {
  const MaybeType type = scopes_.typeNamed(variable.type);
  Symbol symbol{.role = "a constant", .declaration = variable.name.range};
  if (variable.shape.empty()) {
    symbol.kind = Symbol::Kind::Value;
    symbol.value = {constantElement(*variable.value, type)};
    return symbol;
  }
  mode_ = Mode::Fixed;
  const std::vector<Expr> shape = fixedShape(variable);
  if (!type || !isKnown(shape)) return symbol;
  unit_.constantElements += elementCount(shape);
  if (unit_.constantElements > kMaxConstantElements) {
    reporter_.pastLimit(variable.name.range,
                        "with `{}`, the constants are past the limit of {} elements",
                        variable.name.text, kMaxConstantElements);
  }
  ir::Array table{.name = std::string(variable.name.text),
                  .type = *type,
                  .space = ir::Space::Constant,
                  .shape = shape,
                  .declaration = variable.name.range,
                  .contents = std::vector<Bits>(elementCount(shape))};
  forEachElement(*variable.value, shape, 0, [&](std::size_t offset, const Node& node) {
    if (const Expr element = constantElement(node, type)) table.contents[offset] = element.bits();
  });
  symbol.kind = Symbol::Kind::Array;
  symbol.array = std::make_shared<ArrayView>(ArrayView{
      .table = std::make_shared<ir::Array>(std::move(table)), .type = type, .shape = shape});
  return symbol;
}

}  // namespace ndk::sema
