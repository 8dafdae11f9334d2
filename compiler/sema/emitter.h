#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "compiler/ir/kernel.h"
#include "compiler/sema/value.h"

namespace ndk::sema {

/// Where `break`, `continue` or `return` goes.
struct JumpTarget {
  int label = 0;
  bool isUsed = false;
};

/// Appends statements to the block that is being built. A null operand is an unknown value; since
/// the result is then thrown away, what would use it is left out.
class Emitter {
 public:
  /// A point between the statements of the current block.
  struct Point {
    std::size_t position = 0;
    std::size_t assignments = 0;
  };

  explicit Emitter(ir::Kernel& kernel) : kernel_(kernel), block_(&kernel.body) {}

  void emit(ir::Stmt&& stmt);
  void append(ir::Block&& block);
  /// The statements that `build` emits, kept out of the current block.
  template <class Build>
  ir::Block capture(Build&& build) {
    ir::Block block;
    ir::Block* const outer = std::exchange(block_, &block);
    build();
    block_ = outer;
    return block;
  }

  ir::SiteId site(SourceRange range, std::string message = "");
  ir::ArrayId addArray(ir::Array array);
  Expr let(std::string_view name, Expr value);
  /// Declares a variable that `assign` can change.
  Expr variable(std::string_view name, Expr initial);
  void assign(Expr variable, Expr value);
  void branch(Expr condition, ir::Block&& then, ir::Block&& otherwise = {});
  /// Gives the site of the check, unless none is needed.
  std::optional<ir::SiteId> check(Expr condition, SourceRange range, std::string message);
  /// As `check`, but a call whose sizes tell that it fails is refused before it starts.
  void checkSizes(Expr condition, SourceRange range, std::string message);

  JumpTarget target() { return {kernel_.context->freshLabel()}; }
  void jump(JumpTarget& target);
  /// Emits `body` so that a jump to `target` leaves it.
  void enclose(const JumpTarget& target, ir::Block&& body);

  /// The present value of `expr`, which no assignment will change.
  Expr freeze(Expr expr, std::string_view name = "t");
  Point here() const { return {block_->size(), assignments_}; }
  /// The value that `expr` had at `point`. Later points of this block are void afterwards.
  Expr valueAt(const Point& point, Expr expr);
  Value valueAt(const Point& point, Value value);
  /// `expr`, or a variable in its place if it is deep enough to trouble a recursive pass.
  Expr shallow(Expr expr);

  std::size_t statementCount() const { return statementCount_; }

  int callee = -1;  ///< For each new site.

 private:
  ir::Kernel& kernel_;
  ir::Block* block_;
  std::size_t statementCount_ = 0;
  std::size_t assignments_ = 0;
  std::unordered_map<Expr, std::size_t> lastAssignment_;
};

/// True if `block` only names values, so that it may run where the source would skip it.
bool isPure(const ir::Block& block);

}  // namespace ndk::sema
