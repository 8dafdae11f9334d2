#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "compiler/ir/kernel.h"
#include "compiler/sema/value.h"

namespace ndk::sema {

/// How a view gives one index of its parent: `begin`, plus `step` times its own index `dim`.
struct Subscript {
  Expr begin;
  Expr step;
  int dim = -1;  ///< -1 if the index is just `begin`.
  /// It takes a range, which an index must lie in. A whole dim leaves that to the parent.
  bool isRange = false;
};

/// An array or a part of one, as the code that names it sees it.
struct ArrayView {
  ir::ArrayId id = ir::ArrayId::None;  ///< `None` for a constant, which has `table` instead.
  std::shared_ptr<const ir::Array> table;
  MaybeType type;
  std::vector<Expr> shape;  ///< Leading dims included. A size that is unknown is null.
  bool hasLeading = false;
  bool isWritable = false;
  /// Modes that lowering spells out at each access: those of a func's parameter, or of a part.
  std::vector<ir::Boundary> boundary;
  Expr outside;
  /// Modes that go to the site of each access. An input's own are in its `ir::Array`.
  std::optional<ir::Modes> modes;
  /// How many nests were around its declaration; the items of any further one share it. It is -1
  /// for an output.
  int nestDepth = -1;
  bool isCalleesOutput = false;  ///< It is updated as any output is, even outside a nest.

  std::shared_ptr<const ArrayView> parent;
  std::vector<Subscript> subscripts;  ///< One for each dim of `parent`.

  bool isScalar() const { return shape.empty() && !hasLeading; }
};
using View = std::shared_ptr<const ArrayView>;

/// A variable or an element, or one part of it. Without a type it is unknown, as a null `Value` is.
struct Place {
  enum class Part : std::uint8_t { Whole, Real, Imag };

  MaybeType wholeType;
  Part part = Part::Whole;
  Expr variable;
  std::shared_ptr<const ArrayView> array;
  std::vector<Expr> indices;
  SourceRange range;
  bool isInside = false;  ///< The indices are known to lie in the view.

  explicit operator bool() const { return wholeType.has_value(); }
  Type type() const { return part == Part::Whole ? *wholeType : partOf(*wholeType); }
};

struct Symbol {
  enum class Kind : std::uint8_t {
    Value,  ///< A read-only scalar.
    Place,  ///< A scalar that can be written.
    Array,  ///< A scalar output too.
    Generic,
    Function,  ///< A parameter that was given one, or the generic that it was declared with.
    Invalid,   ///< Its declaration had an error, so no use of it is reported.
  };

  Kind kind = Kind::Invalid;
  std::string_view role;  ///< For messages: "an input", "a loop's index".
  SourceRange declaration;
  Value value;
  Place place;
  std::shared_ptr<const ArrayView> array;
  MaybeType type;             ///< Of a `Generic`.
  int axis = -1;              ///< The axis of the signature whose bare index this is.
  std::string_view function;  ///< The name of a func or a built-in, where a caller wrote it.
};

using Scope = std::unordered_map<std::string_view, Symbol>;

}  // namespace ndk::sema
