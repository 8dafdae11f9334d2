#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/traverse.h"
#include "compiler/variant/remark.h"

namespace ndk::middle {

/// The choices for one stage on a CPU. A task is a tile of items: `columns` along the last axis, by
/// `rows` along `rowAxis`.
struct CpuSchedule {
  enum class Kind : std::uint8_t {
    Plain,
    /// Some loads are contiguous from row to row, and are copied to a panel in that order.
    Transposing,
    /// The whole tile takes `depth` iterations of a loop, a turn, before it goes on to the next.
    Blocked,
    /// One atomic reserves the places that all the items of the tile take from a counter.
    Counting,
  };

  /// How a loop within an item runs.
  struct Loop {
    bool isVector = false;
    int unroll = 1;  ///< The vectors, or else the iterations, that it takes at once.
  };

  /// Names the stores to one element.
  struct Store {
    ir::ArrayId array = ir::ArrayId::None;
    std::vector<ir::Expr> indices;
    std::string name;  ///< Of the array.
  };

  Kind kind = Kind::Plain;
  int columns = 1;
  ir::Expr rowAxis;    ///< Its index; null if a tile is one row.
  int rows = 0;        ///< If 0, as many as make about `columns` items.
  int jammedRows = 1;  ///< How many run together and share their loads.

  int vectors = 0;          ///< How many the last axis takes at once; 0 if it is scalar.
  Obstacle obstacle;        ///< Why it is scalar.
  int unroll = 0;           ///< For a scalar last axis; 0 leaves it to the back end.
  bool peelsEdges = false;  ///< The last axis has its edges, if any, apart from its interior.

  ir::Expr blockedLoop;  ///< `Blocked`: the induction variable of a top-level loop.
  int depth = 0;
  ir::ExprSet packed;  ///< The results of the loads that go through a panel.

  /// By induction variable, and only if the last axis is scalar. Any other loop is serial.
  std::unordered_map<ir::Expr, Loop> loops;
  int reusedResults = 0;  ///< The most results of a math function that an item may save.

  std::vector<Store> nonTemporal;
  bool buffersRows = false;  ///< A row that has edges makes those stores from a local copy.
  bool prefetches = false;
};

/// A few lines, for `--print-after`.
std::string printSchedule(const CpuSchedule& schedule);

}  // namespace ndk::middle
