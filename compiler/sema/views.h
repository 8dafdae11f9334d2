#pragma once

#include "compiler/sema/array_value.h"
#include "compiler/sema/context.h"

/// Parts of arrays: `x(i)`, `A(:, j)`, `u(1:n-1)` and `v.x`.
namespace ndk::sema {

/// A view of `parent` with nothing in it yet: its subscripts and its shape are still to be added.
ArrayView childOf(const View& parent);
/// The first `shape` elements along each dim of `array`.
View cornerOf(Context& cx, const View& array, std::span<const Expr> shape);
View transposed(Context& cx, const View& array);

/// True if some index outside `view`, or outside an array that it is part of, names an element.
bool hasModes(const Context& cx, const ArrayView& view);

/// The element of `view` at `indices`, which are in range.
Place elementOf(const View& view, Indices indices, SourceRange range);
/// The indices of that element in its whole array, before any boundary mode.
std::vector<Expr> rootIndices(const ArrayView& view, Indices indices);
ArrayValue valueOf(Context& cx, const View& view, SourceRange range);

/// The place of `x`, `y`, `z` or `w` in a vector, or -1.
int componentNamed(std::string_view name);
/// True if `node` is an application or a member that takes a part of an array value.
bool takesPart(const Context& cx, const Node& node);
/// The view that a name or such a part stands for, which may have rank 0; null if it is unknown.
/// Any other array value is copied first, and cannot be written.
View lowerView(Context& cx, const Node& node);
/// Reports a `node` that is no view of something writable.
View lowerWritableView(Context& cx, const Node& node);

}  // namespace ndk::sema
