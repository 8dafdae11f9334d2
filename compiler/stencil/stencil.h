#pragma once

#include <map>
#include <vector>

#include "compiler/variant/workspace.h"

/// A time loop whose steps update each *cell* of a grid from cells near it.
namespace ndk::middle {

/// From a cell to another, along each dim.
using Offset = std::vector<int>;

/// From `begin` up to `end`, which are sizes.
struct Extent {
  ir::Expr begin;
  ir::Expr end;
};

/// One statement of a step.
struct Sweep {
  enum class Kind : std::uint8_t {
    Nest,     ///< Runs `code` for each cell of `box`.
    Uniform,  ///< Runs `code`, which touches no field and only declares variables.
    Swap,     ///< Exchanges `field` and `otherField`.
    Clear,    ///< Starts the local `field`, as zeros if `isZeroed`.
  };
  Kind kind = Kind::Nest;
  /// Its stores are to fields, at `Stencil::cell`, and so are its loads of fields, but for constant
  /// offsets. Those accesses have no site, and no boundary mode but that a periodic dim wraps.
  ir::Block code;
  std::vector<Extent> box;
  /// The dims along which the box has a constant length, as a boundary or a source has.
  std::vector<std::size_t> thinDims;
  ir::ArrayId field = ir::ArrayId::None;
  ir::ArrayId otherField = ir::ArrayId::None;
  bool isZeroed = false;
};

/// An array with an element for each cell.
struct Field {
  /// Where a step may see what the field held before it.
  enum class Need : std::uint8_t { Nowhere, AtEdges, Everywhere };

  bool isWritten = false;
  bool isLocal = false;  ///< It lasts for one step.
  Need need = Need::Nowhere;
};

struct StencilDim {
  ir::Expr extent;  ///< The greatest that any field has. If `isPeriodic`, all have it.
  bool isPeriodic = false;
  int reach = 0;  ///< No cell depends on one that is further away, in one step.
  /// Its cells lie in the box of every nest that is not thin, and are too far from the ends for any
  /// boundary mode. Null if that is true all around a periodic dim.
  Extent interior;
};

struct Stencil {
  Obstacle obstacle;  ///< If set, nothing else is.
  std::vector<StencilDim> dims;
  std::map<ir::ArrayId, Field> fields;
  std::vector<Sweep> sweeps;
  std::vector<ir::Expr> cell;  ///< The variables by which code names its cell.
  ir::Expr isNearEdge;  ///< A variable that may be taken as false for a cell of the interior.

  bool isField(ir::ArrayId array) const { return fields.contains(array); }
};

/// From the cell to the element of a field that `access` names.
Offset offsetFromCell(Workspace& work, const ir::Stmt& access);

/// `loop` is a `For` of `kernel`. Its body holds parts, or what was in them.
Stencil findStencil(Workspace& work, const ir::Kernel& kernel, const ir::Stmt& loop);

}  // namespace ndk::middle
