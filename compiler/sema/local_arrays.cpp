#include "compiler/sema/local_arrays.h"

#include "compiler/ir/size_builder.h"
#include "compiler/sema/array_assignments.h"
#include "compiler/sema/expressions.h"
#include "compiler/sema/nests.h"
#include "compiler/sema/views.h"

namespace ndk::sema {
namespace {

bool isNeverNegative(Expr size) {
  if (size.op() == ir::Op::Max) return std::ranges::any_of(size.operands(), isNeverNegative);
  const bool keepsSign = size.op() == ir::Op::Add || size.op() == ir::Op::Mul ||
                         size.op() == ir::Op::Div || size.op() == ir::Op::Min;
  // The depth bounds the cost of a walk that remembers nothing.
  if (keepsSign) return size.depth() < 10 && std::ranges::all_of(size.operands(), isNeverNegative);
  return size.op() == ir::Op::Size || size.integer().value_or(-1) >= 0;
}

}  // namespace

View newLocal(Context& cx, const syntax::Name& name, MaybeType type, std::vector<Expr> shape,
              Start start, ir::Block* hoisted) {
  const ir::ArrayId id = cx.out.addArray({.name = std::string(name.text),
                                          .type = type.value_or(Type::Bool),
                                          .space = ir::Space::Local,
                                          .shape = shape,
                                          .declaration = name.range});
  ir::Stmt allocate = ir::makeAllocate(id);
  allocate.site = cx.out.site(name.range);
  allocate.isZeroed = start == Start::Zeros || hoisted != nullptr;
  hoisted != nullptr ? hoisted->push_back(std::move(allocate)) : cx.out.emit(std::move(allocate));
  return std::make_shared<ArrayView>(ArrayView{.id = id,
                                               .type = type,
                                               .shape = std::move(shape),
                                               .isWritable = true,
                                               .nestDepth = static_cast<int>(cx.nests.size())});
}

bool isFixedSize(const Context& cx, Expr size) {
  return size.isLaunchInvariant() ? ir::isSizeExpr(size) : cx.undecided.mayBeFixed(size);
}

Expr atLeastZero(Expr size) { return isNeverNegative(size) ? size : max(size, 0); }

Expr lowerLocalDim(Context& cx, const Node& dim, std::string_view owner) {
  using enum syntax::ExprKind;
  if (dim.kind == Inferred || dim.kind == AnySize || dim.kind == Ellipsis) {
    cx.reporter.error("invalid-shape", dim.range, "`{}` needs a size for this dim", owner);
    return {};
  }
  const auto [value, effects] = lowerDetached(cx, dim);
  const Expr size = requireInteger(cx, value, dim, "type-mismatch", "the size of an array");
  if (!size) return {};
  if (!isPure(effects) || !isFixedSize(cx, size)) {
    cx.reporter
        .error("not-constant", dim.range, "the size of `{}` must be fixed for the whole call",
               owner)
        .hint("use integer arithmetic on dummies, scalar inputs, constants and `const` locals");
    return {};
  }
  if (size.integer().value_or(0) < 0 && dim.kind == Unary) {
    cx.reporter.error("invalid-shape", dim.range, "the size {} is negative", *size.integer());
    return {};
  }
  return atLeastZero(size);
}

View newLocalLike(Context& cx, const syntax::Name& name, MaybeType type, const ArrayValue& value,
                  ir::Block* hoisted) {
  const bool varies = value.room != value.shape;
  if (!isKnown(value.room) || (varies && hoisted != nullptr)) {
    cx.reporter.error("not-constant", name.range, "this needs a copy of an array whose size varies")
        .hint("assign it to a view of a local that is large enough");
    return nullptr;
  }
  if (!varies) return newLocal(cx, name, type, value.room, Start::Undefined, hoisted);
  ir::Block allocation;
  const View local = newLocal(cx, name, type, value.room, Start::Undefined, &allocation);
  allocation[0].isZeroed = false;
  allocation[0].operands = value.shape;
  cx.out.append(std::move(allocation));
  return cornerOf(cx, local, value.shape);
}

MaybeType elementType(Context& cx, const ArrayValue& value) {
  if (!value || value.view) return value ? value.view->type : MaybeType();
  Value element;
  cx.out.capture([&] { element = value.at(newIndices(cx, value.rank())); });
  return element ? element.type() : MaybeType();
}

ArrayValue materialise(Context& cx, const ArrayValue& value, SourceRange range, MaybeType type) {
  if (!value) return {};
  const View copy =
      newLocalLike(cx, {"temporary", range}, type ? type : elementType(cx, value), value);
  if (!copy) return {};
  assignArray(cx, copy, value, range);
  ArrayValue result = valueOf(cx, copy, range);
  result.isFresh = true;
  return result;
}

}  // namespace ndk::sema
