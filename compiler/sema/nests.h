#pragma once

#include <array>
#include <functional>

#include "compiler/sema/array_value.h"
#include "compiler/sema/statements.h"

/// Nests: those that are written, and those that an array value implies.
namespace ndk::sema {

struct NestAxis {
  syntax::Name name;             ///< Empty for a leading axis.
  const Node* extent = nullptr;  ///< If null, `axis` has its bounds already.
  ir::Axis axis;
};

ir::Marking markingOf(const syntax::Axis& axis);
NestAxis nestAxis(Context& cx, const syntax::Axis& axis, syntax::Name name);

/// Declares the axes in the innermost scope, and emits `item` for each of their points. The
/// variables among `written` are shared by the items, as outputs are.
void lowerNest(Context& cx, std::vector<NestAxis> axes, const Names& written,
               const std::function<void()>& item);
/// The body of `kernel` for each point of `axes`, or once if there are none.
void lowerKernelAsNest(Context& cx, const syntax::Kernel& kernel, std::vector<NestAxis> axes);
/// `for [axes] statement`.
void lowerNestStatement(Context& cx, Exits exits, const syntax::Stmt& stmt);

/// True if code over `shape` is written out, so that its elements can become scalars.
bool isWrittenOut(std::span<const Expr> shape);
/// The constant indices of each element of a constant `shape`, in row-major order.
std::vector<std::vector<Expr>> allIndices(std::span<const Expr> shape);
/// A new variable for each dim.
std::vector<Expr> newIndices(Context& cx, std::size_t rank);
/// Emits a nest in which `indices` run over `shape`.
void emitImpliedNest(Context& cx, Indices indices, std::span<const Expr> shape, SourceRange range,
                     ir::Block&& item);

}  // namespace ndk::sema
