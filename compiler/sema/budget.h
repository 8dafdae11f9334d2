#pragma once

#include <algorithm>
#include <array>

#include "compiler/sema/emitter.h"
#include "compiler/sema/reporter.h"

namespace ndk::sema {

enum class Nesting : std::uint8_t { Operators, Brackets, Statements, Calls };

/// Enforces the limits that inlining can break in a source that the parser has accepted.
/// Passing one is reported, and throws `Abandoned`.
class Budget {
 public:
  /// Counts one level of nesting while it lives.
  class Level {
   public:
    explicit Level(int& depth) : depth_(++depth) {}
    Level(const Level&) = delete;
    ~Level() { --depth_; }

   private:
    int& depth_;
  };

  Budget(Reporter& reporter, ir::Context& exprs, const Emitter& out);

  [[nodiscard]] Level enter(Nesting nesting, SourceRange range);
  int depth(Nesting nesting) const { return depths_[static_cast<std::size_t>(nesting)]; }

  /// Counts `expr`, and every node made before it, at the next `countWork`.
  void noteNode(Expr expr) { lastNode_ = std::max(lastNode_, expr.id()); }
  /// Counts one visit to a node of the syntax tree, and checks the size of the IR.
  void countWork(SourceRange range);

 private:
  Reporter& reporter_;
  const Emitter& out_;
  std::array<int, 4> depths_{};

  std::size_t inlinedNodes_ = 0;
  std::uint32_t firstNode_;
  std::uint32_t lastNode_;
};

}  // namespace ndk::sema
