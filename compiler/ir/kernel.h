#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/stmt.h"
#include "compiler/support/source.h"

namespace ndk::ir {

enum class Space : std::uint8_t {
  Parameter,  ///< The caller's memory. Nothing that is written overlaps another array.
  Constant,   ///< Holds `Array::contents`.
  Local,      ///< It lasts from its `Allocate` to the end of that block.
  Temporary,  ///< A working buffer of the call, made by a pass.
  Shared,     ///< A GPU block's own, made by a pass. It starts undefined.
};

/// Arrays outside `Space::Parameter` are row-major, and those of a `Function` are 16-byte aligned.
struct Array {
  std::string name;
  Type type = Type::Float32;
  Space space = Space::Parameter;
  /// Launch-invariant `int64`s, leading dims included: the declared expression, the axis's extent
  /// for a broadcast dim, and `SizeOp::Extent` for any other `:`. In a `Function`, constants
  /// unless the space is `Parameter` or `Temporary`.
  std::vector<Expr> shape;
  SourceRange declaration;

  bool isOutput = false;    ///< In place and scratch too; and a buffer that this part writes.
  bool isReadOnly = false;  ///< A buffer that earlier parts wrote, and this one does not.
  bool isInPlace = false;
  bool unchecked = false;
  /// Shared memory that the launch provides, aligned for swizzled tiles, and so may be large. A
  /// function has at most one such array.
  bool isDynamic = false;
  std::vector<Boundary> boundary;  ///< Of an input: empty, or one for each dim.
  Expr outside;                    ///< The launch-invariant value of `Boundary::Constant`.
  Expr initial;                    ///< `= expr`: launch-invariant, of the element type.
  ArrayId copyOf = ArrayId::None;  ///< `= input`, converted to the element type.
  std::vector<Bits> contents;
};

enum class Marking : std::uint8_t { None, Serial, Parallel };

struct Axis {
  Expr index;  ///< An `int64` variable.
  Expr begin;  ///< Launch-invariant, as are the next two.
  Expr end;
  Expr step;
  Marking marking = Marking::None;
  SourceRange range;
  /// It was serial, unmarked, before its kernel was inlined or batched. So it still is wherever its
  /// items conflict, even if the indices are no longer affine.
  bool wasSerial = false;
};

/// What lies outside an array.
struct Modes {
  std::vector<Boundary> boundary;  ///< Empty, or one for each dim.
  Expr outside;                    ///< The launch-invariant value of `Boundary::Constant`.

  Boundary operator[](std::size_t dim) const {
    return boundary.empty() ? Boundary::None : boundary[dim];
  }
};

/// What the source says of one access, `Assert` or loop.
struct Site {
  SourceRange range;
  std::string message;  ///< What an `Assert` says when it fails.
  /// An `Assert` that sizes fit. If the sizes of a call tell that they do not, it is refused.
  bool isAboutSizes = false;
  std::optional<Modes> modes;  ///< Of an access: these take the place of its array's.
  int callee = -1;             ///< If it stands in a called kernel: an index into `callees`.

  /// If not 0, the `For` is an axis of the nest with this number. Those loops lie directly in each
  /// other, and assign no outer variable. The analysis puts the serial ones outermost, after
  /// which running them as plain loops is one of the orders that the nest allows.
  int nest = 0;
  Marking marking = Marking::None;
  bool wasSerial = false;  ///< As in `Axis`.
  bool isImplied = false;  ///< The nest comes from an array value, not from a `for [...]`.
};

struct Attributes {
  bool strict = false;
  bool fast = false;
  std::vector<int> block;  ///< `@block`, or empty.
  SourceRange blockRange;
  /// Of a strict callee that left no site, so that nothing tells where its arithmetic ends up.
  bool holdsEverywhere = false;
};

/// An associative operation on tuples of one type. It touches no memory.
struct UserOperator {
  std::string name;
  std::vector<Expr> parameters;  ///< The components of the left operand, then of the right.
  Block body;
  std::vector<Expr> results;   ///< In terms of what `body` declares.
  std::vector<Expr> identity;  ///< Constants.
};

/// A kernel as written, for one choice of generic types, `@static` values and leading rank.
struct Kernel {
  std::shared_ptr<Context> context;
  std::string name;
  /// Starts with one entry for each parameter of the signature, in its order. A scalar input has
  /// one too, but is read through `Op::Scalar`.
  std::vector<Array> arrays;
  std::vector<std::string> dummies;
  std::vector<Axis> axes;  ///< Leading axes included, marked parallel.
  /// Launch-invariant conditions that binding guarantees, beyond that no size is negative: that a
  /// `@static` dummy has its value, for one.
  std::vector<Expr> given;
  std::vector<Site> sites;
  /// Where a `float64` that is computed from literals and integers alone becomes a narrower float.
  std::vector<SourceRange> literalWork;
  std::vector<UserOperator> operators;
  Attributes attributes;
  std::vector<Attributes> callees;  ///< Those of each call of a kernel that was inlined.
  Block body;                       ///< One item.

  const Array& operator[](ArrayId id) const { return arrays.at(static_cast<std::size_t>(id)); }
  const Site& operator[](SiteId id) const { return sites.at(static_cast<std::size_t>(id)); }

  /// Those of the kernel in whose text `site` stands.
  const Attributes& attributesAt(SiteId site) const;
  /// The modes that apply to `access`, which for a write can only be `Wrap`.
  Modes modesOf(const Stmt& access) const;
  /// The number of the nest of which `stmt` is an axis, or 0.
  int nestOf(const Stmt& stmt) const;
  /// True if `stmt` is an axis of a nest, or holds one.
  bool hasNestIn(const Stmt& stmt) const;
  /// The axes of a nest from `first` on, outermost first.
  std::vector<const Stmt*> axesFrom(const Stmt& first) const;
};

}  // namespace ndk::ir
