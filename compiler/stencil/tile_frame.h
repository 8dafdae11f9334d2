#pragma once

#include <functional>

#include "compiler/stencil/time_tiling.h"

namespace ndk::middle {

/// What the code of a tile has in common on every target: which pass and which tile it is, and
/// where the fields come from and go to.
class TileFrame {
 public:
  TileFrame(Workspace& work, const ir::Stmt& loop, const Stencil& stencil,
            const TimeTiling& tiling);

  /// The index of the tile's first cell along `dim`, halo included. It may lie outside the grid.
  ir::Expr origin(std::size_t dim) const { return origins_[dim]; }
  /// The index of the cell that `place` stands for along `dim`.
  ir::Expr cellAt(std::size_t dim, ir::Expr place) const;
  /// For the code of a step: how many the pass has taken before it.
  ir::Expr stepsTaken() const { return taken_; }
  /// Where the pass leaves the field that it finds in `array`.
  ir::ArrayId targetOf(ir::ArrayId array) const;

  /// A target's code for one tile.
  struct Code {
    std::function<ir::Block(ir::ArrayId)> load;
    std::function<ir::Block(ir::ArrayId)> store;
    /// One step. In the interior, no box or mode need be tested, and thin nests do nothing.
    std::function<ir::Block(bool inInterior)> step;
  };

  /// Loads the fields, takes the steps of this pass, and stores them, each only where it is needed.
  ir::Block run(const Code& code) const;
  /// The passes over the tiles, each of which runs `stage`. Its axes follow those of the tiles.
  ir::Program finish(Stage stage) const;

 private:
  ir::Expr isInterior() const;
  ir::Expr firstStepOf(ir::Expr pass) const;
  ir::Stmt loopOverSteps(ir::Block step) const;

  Workspace& work_;
  const ir::Stmt& loop_;
  const Stencil& stencil_;
  const TimeTiling& tiling_;
  ir::Expr count_;
  ir::Expr taken_ = work_.newIndex("step");
  Dimension passes_;
  std::vector<Dimension> tiles_;
  std::vector<ir::Expr> origins_;
  std::map<ir::ArrayId, ir::ArrayId> twins_;
};

/// The code of a nest, for the interior or for any cell.
ir::Block codeOf(Workspace& work, const Stencil& stencil, const Sweep& sweep, bool inInterior);

/// Whether `index` lies in the box of `sweep` along `dim`.
ir::Expr isInBox(Workspace& work, const Stencil& stencil, const Sweep& sweep, std::size_t dim,
                 ir::Expr index);

}  // namespace ndk::middle
