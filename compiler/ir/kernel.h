#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/ir/stmt.h"
#include "compiler/support/source.h"

namespace ndk::ir {

enum class Space : std::uint8_t {
  Parameter,  ///< The caller's memory. Nothing that is written overlaps another array.
  Constant,   ///< Holds `Array::contents`.
  Local,      ///< An item's own.
  Temporary,  ///< A working buffer of the call, made by a pass.
  Shared,     ///< A GPU block's own, made by a pass. It starts undefined.
};

/// Arrays outside `Space::Parameter` are row-major, and those of a `Function` are 16-byte aligned.
struct Array {
  std::string name;
  Type type = Type::Float32;
  Space space = Space::Parameter;
  /// Launch-invariant `int64`s, leading dims included: the declared expression, the axis's extent
  /// for a broadcast dim, and `SizeOp::Extent` for any other `:`. Constants unless the space is
  /// `Parameter` or `Temporary`.
  std::vector<Expr> shape;
  SourceRange declaration;

  bool isOutput = false;  ///< In place and scratch too.
  bool isInPlace = false;
  bool unchecked = false;
  std::vector<Boundary> boundary;  ///< Empty, or one for each dim.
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
};

struct Site {
  SourceRange range;
  std::string message;  ///< What an `Assert` says when it fails.
};

struct Attributes {
  bool strict = false;
  bool fast = false;
  std::vector<int> block;  ///< `@block`, or empty.
  SourceRange blockRange;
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
  Attributes attributes;
  Block body;  ///< One item.

  const Array& operator[](ArrayId id) const { return arrays[static_cast<std::size_t>(id)]; }
  const Site& operator[](SiteId id) const { return sites[static_cast<std::size_t>(id)]; }
};

}  // namespace ndk::ir
