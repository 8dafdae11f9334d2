#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "compiler/ir/kernel.h"
#include "compiler/ir/traverse.h"

/// A kernel's accesses, each with what must be true for it to run. Every expression here is
/// immutable: a value that cannot be written in terms of others is a variable of its own, which
/// is made after everything that it may depend on.
namespace ndk::safety {

/// An integer variable that a loop changes.
struct Carried {
  ir::Expr value;  ///< At the start of an iteration.
  ir::Expr initial;
  ir::Expr next;
};

/// An axis, a `For` or a `Loop`.
struct Loop {
  ir::Expr index;  ///< Null for a `Loop`, as are the next three.
  ir::Expr begin;
  ir::Expr end;
  ir::Expr step;
  /// Of a `Loop`, if set: each iteration starts by leaving unless this holds.
  ir::Expr test;
  ir::Expr repeats;           ///< An iteration reaches its end.
  bool mayStopEarly = false;  ///< For another cause than its range or `test`.
  bool isOrdered = true;      ///< False for an axis of a nest that is not marked serial.
  std::vector<Carried> carried;
  std::uint32_t firstId = 0;  ///< Variables from this `Expr::id` on may change as it runs.
};

/// Whether the range of `loop` has a value; null if it has no range.
ir::Expr hasIteration(const Loop& loop);

/// Code that runs under a condition or in a loop. The root has neither.
struct Region {
  const Region* parent = nullptr;
  int depth = 0;
  ir::Expr condition;
  std::optional<Loop> loop;

  bool encloses(const Region& other) const;
  /// From the root's child to this.
  std::vector<const Region*> path() const;
};

struct Access {
  const ir::Stmt* stmt = nullptr;
  const Region* region = nullptr;
  std::vector<ir::Expr> indices;
  std::size_t position = 0;  ///< Grows along the text of the kernel.

  ir::ArrayId array() const { return stmt->array; }
  bool is(ir::StmtKind kind) const { return stmt->kind == kind; }
  bool isAccumulation() const;
};

/// A statement that is no access, and where it stands.
struct Occurrence {
  const ir::Stmt* stmt = nullptr;
  const Region* region = nullptr;
  ir::ExprMap values;  ///< Of the variables from outside that it uses, as it starts.
};

struct Accesses {
  std::deque<Region> regions;  ///< The root, then the axes in order, then the rest.
  std::vector<Access> all;
  /// The stores of `all`, and one more wherever both sides of a branch store to one element.
  std::vector<Access> stores;
  std::map<ir::ArrayId, Occurrence> allocations;
  std::vector<Occurrence> sizeChecks;
  /// The first axis of each nest. Also the first few plain loops outside any nest, in a kernel
  /// whose axes are all marked serial, or whose items the threads of a GPU might share.
  std::vector<Occurrence> loops;
};

/// The result points into `kernel.body`.
Accesses collectAccesses(const ir::Kernel& kernel);

}  // namespace ndk::safety
