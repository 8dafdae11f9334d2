#pragma once

#include <functional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/ir/stmt.h"

namespace ndk::ir {

/// `index` runs from 0 up to the launch-invariant `extent`, which is not negative.
struct Dimension {
  Expr index;
  Expr extent;
};

/// Why a stage exists.
enum class Role : std::uint8_t {
  Main,              ///< It does the kernel's own work.
  SeparateSums,      ///< It makes the sums that keep other axes apart than the main stage does.
  ItemSums,          ///< It reduces the sums that the items of an earlier stage stored.
  ClearCopies,       ///< It starts the private copies of an output.
  CombineCopies,     ///< It adds those up.
  LoopsBeforeSplit,  ///< It runs the loops that each chunk of a split reduction would repeat.
  CombineChunks,     ///< It ends a split reduction.
  FoldRows,          ///< It ends a sum of rows that were taken several at a time.
  Tail,              ///< It has the items that fill no whole block.
  SharedWork,        ///< It runs the loops that the items along some axis would all repeat.
  Decisions,         ///< It makes the choices on which all the passes of a scan must agree.
  SummariseChunks,   ///< It finds what each chunk of a scan does to the carried values.
  ChainChunks,       ///< It finds the values with which each of those chunks starts.
  ListLongRows,      ///< It cuts the long rows of a ragged loop into pieces.
  LongRows,          ///< It runs those pieces.
  PackFactor,        ///< It writes out a factor of a product, in the form that tiles load fastest.
  FinishProduct,     ///< It runs what follows a product whose sums an earlier stage stored.
  // The rest only start or end an output, outside every `Repeat`.
  Fill,
  BorderFill,
  WidenShadow,
  RoundShadow,
};

/// The work of one launch: independent items over parallel axes.
struct Stage {
  std::vector<Dimension> axes;
  Block body;  ///< One item, until lowering makes it one thread or one task.
  Expr when;   ///< If set, the launch is skipped where this is false.
  Role role = Role::Main;
  std::string subject;  ///< The name of the array that the role is about, if there is one.
  /// The first axis numbers the chunks of a split reduction.
  bool isChunked = false;
  /// `@block`: the threads along each axis, which then stay as they are written.
  std::vector<int> blockShape;
  /// The last axis numbers threads of one block, which work together and wait for each other.
  /// No pass may move its accesses, or change its axes.
  bool isCooperative = false;
  /// GPU: if not 0, registers are rationed so that this many blocks fit on a multiprocessor.
  int residentBlocks = 0;

  bool isMain() const { return role == Role::Main; }
  bool isPrologueOrEpilogue() const { return role >= Role::Fill; }
};

struct Repeat;
/// Its parts run in order, and each sees all that the earlier ones wrote.
using Region = std::vector<std::variant<Stage, Repeat>>;

/// Runs `body` once for each step of a serial axis, or for each pass of a time loop.
struct Repeat {
  Dimension steps;
  Region body;
  /// Arrays of one layout that exchange their addresses after each of an even number of steps.
  std::vector<std::pair<ArrayId, ArrayId>> swaps;
};

/// A kernel on its way to being launches. Its arrays are kept beside it.
struct Program {
  Region body;
  /// For each array of the kernel, a size expression under which nothing sees its initial contents.
  std::vector<Expr> overwritten;
};

/// In the order in which they first run.
std::vector<Stage*> stagesOf(Region& region);
/// Those that are no prologue or epilogue.
std::vector<Stage*> computingStagesOf(Program& program);
/// Replaces each stage by those that `expand` gives.
void expandStages(Region& region, const std::function<std::vector<Stage>(Stage)>& expand);
void append(std::vector<Stage>& stages, std::vector<Stage> more);

}  // namespace ndk::ir
