#pragma once

#include <optional>

#include "compiler/derivative/draft.h"

/// Which elements accesses may have in common, as far as the form of their indices tells.
namespace ndk::derivative {

/// An access, and the statements around it, outermost first.
struct Path {
  const ir::Stmt* access = nullptr;
  std::vector<const ir::Stmt*> around;
  std::vector<bool> isOtherwise;  ///< For each of those, which of its blocks leads on.

  std::vector<const ir::Stmt*> loops() const;
};

/// The accesses to `array` in `code`, in the order of the text. They point into it.
std::vector<Path> pathsTo(std::span<const ir::Stmt> code, ir::ArrayId array);

/// For each dim, the index that all of `paths` have, with no boundary mode; or null.
std::vector<ir::Expr> commonIndices(const Draft& draft, const std::vector<Path>& paths);

/// The indices of those `loops` whose iteration can be told from `indices`. Each loop lies in the
/// one before.
ir::ExprSet toldBy(const std::vector<ir::Expr>& indices, std::span<const ir::Stmt* const> loops);

/// True if no two iterations of `loop` touch one element of `array`.
bool areIterationsApart(const Draft& draft, const ir::Stmt& loop, ir::ArrayId array);

/// True if `loop` adds to other elements of `array` than it loads or stores, such as another row.
bool areAdditionsApart(const Draft& draft, const ir::Stmt& loop, ir::ArrayId array);
/// The writes to `array` in `block` that surely find their element never written since the array's
/// life began, which is in `block` or with it.
std::set<const ir::Stmt*> firstWrites(const Draft& draft, const ir::Block& block,
                                      ir::ArrayId array);

/// The part of an array that a statement keeps to: some dims have one index, and the rest are
/// whole.
class Slab {
 public:
  Slab(Draft& draft, const ir::Stmt& stmt, ir::ArrayId array);

  const std::vector<ir::Expr>& shape() const { return shape_; }
  /// True if the iterations of `nests`, which lie around the statement, have different slabs.
  bool isOwnedBy(std::span<const ir::Stmt* const> nests) const;

  /// Another array that holds slabs, and the first indices of one.
  struct Home {
    ir::ArrayId array = ir::ArrayId::None;
    std::vector<ir::Expr> prefix;
  };
  /// A local for one slab, or with `slots` for that many.
  ir::ArrayId addLocal(ir::Expr slots = {}) const;
  /// The slab's own array stands for an empty `Home`. A slab that is out of range is skipped.
  ir::Block copy(const Home& to, const Home& from) const;
  /// Makes the accesses in `code` go to `home`.
  void redirect(ir::Block& code, const Home& home) const;
  void redirect(ir::Stmt& access, const Home& home) const;

 private:
  ir::Element elementIn(const Home& home, const std::vector<ir::Expr>& indices) const;

  Draft* draft_;
  ir::ArrayId array_;
  ir::SiteId place_ = ir::SiteId::None;
  std::vector<ir::Expr> fixed_;  ///< Null for a dim that is whole.
  std::vector<ir::Expr> shape_;
  std::vector<ir::Expr> used_;  ///< The part of that which is copied.
};

}  // namespace ndk::derivative
