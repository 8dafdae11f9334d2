#pragma once

#include <optional>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// How to balance a loop whose bounds come from data. A *row* is a point of the axes on which those
/// depend. The sizes are all fixed for a launch.
struct LongRows {
  ir::Expr meanLength;
  ir::Expr limit;     ///< A longer row is cut into pieces.
  int piece = 1;      ///< No row has more pieces than it would with this length.
  ir::Expr capacity;  ///< The most pieces. If there are more, there is no row to wait for, so none
                      ///< is cut.
  ir::Expr workers;   ///< They take the pieces in turn.
};

/// `rows` and `others` are the axes of the stage. Empty if there is too little work for it to pay.
std::optional<LongRows> chooseLongRows(Workspace& work, const std::vector<Dimension>& rows,
                                       const std::vector<Dimension>& others, const ir::Stmt& loop);

/// How many pieces a long row of `length` has. The row's item then combines their sums one by one,
/// so they are no more than about the root of that.
ir::Expr piecesOf(const LongRows& plan, ir::Expr length);

}  // namespace ndk::middle
