#pragma once

#include <optional>
#include <vector>

#include "compiler/variant/workspace.h"

/// Where the local arrays of an item lie.
namespace ndk::middle {

/// Hands out an item's own memory: a CPU thread's stack, or a GPU thread's local memory.
class LocalBudget {
 public:
  explicit LocalBudget(Workspace& work);

  /// A constant shape that holds `local` whenever the variant runs; nothing if that takes too much.
  std::optional<std::vector<ir::Expr>> roomFor(const ir::Array& local);

 private:
  Workspace& work_;
  std::int64_t bytesLeft_;
};

/// How many workers should take the items in turn, because a buffer with the locals of every item
/// would be too large; or null. A worker has `threads` threads.
ir::Expr workersFor(Workspace& work, const Stage& stage, int threads);

/// True if a buffer should keep the same element of neighbouring items together, rather than the
/// elements of one item.
bool interleavesItems(Workspace& work, const Stage& stage);

}  // namespace ndk::middle
