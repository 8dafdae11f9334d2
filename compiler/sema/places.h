#pragma once

#include <set>
#include <unordered_map>

#include "compiler/sema/emitter.h"
#include "compiler/sema/reporter.h"
#include "compiler/sema/symbols.h"
#include "compiler/sema/undecided.h"

namespace ndk::sema {

/// Emits the reads and writes of variables and elements, whose indices are already lowered.
/// An unknown place or value emits nothing, and gives an unknown value.
class Places {
 public:
  Places(ir::Kernel& kernel, Emitter& out, Reporter& reporter, const Undecided& undecided)
      : kernel_(kernel), out_(out), reporter_(reporter), undecided_(undecided) {}

  /// Applies the boundary modes of a func's parameter, and folds a constant array's element.
  Value read(const Place& place);
  /// Converts `value` implicitly and writes it. Gives the value of the assignment.
  Value store(const Place& place, Value value, SourceRange range);
  /// The operand for one write to `place`.
  ir::Element elementOf(const Place& place);

  /// `place`, or the element that stands for its variable while a nest shares that.
  Place resolve(const Place& place) const;
  /// Has `cell`, an array of rank 0, stand for `variable`; or with null, no longer.
  void setCell(Expr variable, View cell) { cells_[variable] = std::move(cell); }

  /// True once an element of `array` has been assigned, and not merely accumulated into.
  bool isStored(ir::ArrayId array) const { return stored_.contains(array); }
  void noteStore(ir::ArrayId array) { stored_.insert(array); }
  /// True for the `Assert` by which a view checks an index.
  bool isViewCheck(const ir::Stmt& stmt) const { return viewChecks_.contains(stmt.site); }

 private:
  Place inParent(const Place& place);
  /// `place` is in a whole array. A constant one joins the kernel at its first access.
  ir::Element elementOfArray(const Place& place);
  Expr load(const Place& place);
  Expr loadWithBoundary(const Place& place);
  void write(const Place& place, Expr value);

  ir::Kernel& kernel_;
  Emitter& out_;
  Reporter& reporter_;
  const Undecided& undecided_;
  std::unordered_map<const ir::Array*, ir::ArrayId> tables_;
  std::unordered_map<Expr, View> cells_;
  std::set<ir::ArrayId> stored_;
  std::set<ir::SiteId> viewChecks_;
};

/// The indices of `view`'s parent for its own `indices`.
std::vector<Expr> indicesInParent(const ArrayView& view, std::span<const Expr> indices);

}  // namespace ndk::sema
