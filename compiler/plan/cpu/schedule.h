#pragma once

#include <string>

#include "compiler/ir/traverse.h"
#include "compiler/variant/remark.h"

namespace ndk::middle {

/// A task is a tile of items: `columns` along the last axis, by `rows` along the one before it.
struct CpuSchedule {
  enum class Kind : std::uint8_t {
    Plain,
    /// Some loads are contiguous from row to row, and are copied to a panel in that order.
    Transposing,
    /// The whole tile takes `depth` rounds of a loop before it goes on to the next ones.
    Blocked,
    /// One atomic reserves the places that all the items of the tile take from a counter.
    Counting,
  };

  Kind kind = Kind::Plain;
  int columns = 1;
  int rows = 0;              ///< If 0, as many as make about `columns` items.
  int jammedRows = 1;        ///< How many run together and share their loads.
  int vectors = 0;           ///< How many the last axis takes at once; 0 if it fills none.
  bool buffersRows = false;  ///< Short rows that have edges are streamed from a local copy.
  Obstacle obstacle;         ///< Why it fills none.

  std::size_t loop = 0;  ///< `Blocked`: the top-level statement.
  int depth = 0;
  /// The results of the loads that go through a panel.
  ir::ExprSet packed;
};

/// A few lines, for `--print-after`.
std::string printSchedule(const CpuSchedule& schedule);

}  // namespace ndk::middle
