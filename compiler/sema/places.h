#pragma once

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
  /// The operand for one access to `place`. A constant array joins the kernel at its first.
  ir::Element elementOf(const Place& place);

 private:
  Expr load(const Place& place);
  Expr loadWithBoundary(const Place& place);
  void write(const Place& place, Expr value);

  ir::Kernel& kernel_;
  Emitter& out_;
  Reporter& reporter_;
  const Undecided& undecided_;
  std::unordered_map<const ir::Array*, ir::ArrayId> tables_;
};

}  // namespace ndk::sema
