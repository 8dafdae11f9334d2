#pragma once

#include <functional>
#include <map>
#include <set>

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Reads the sizes of a descriptor back as expressions. Each is a `uint64` where its value may need
/// that, and otherwise an `int64`.
class SizeReader {
 public:
  /// `leaf` may give the low 64 bits of a size, as an `int64`, to stand for all its operations.
  /// It gives null otherwise. Without it, the facts of the call become `Size` and `Scalar` nodes.
  using Leaf = std::function<ir::Expr(rt::SizeId)>;
  explicit SizeReader(Workspace& work, Leaf leaf = {}) : work_(work), leaf_(std::move(leaf)) {}

  /// The low 64 bits of a size, as an `int64`; or `unset` for `kNoSize`.
  ir::Expr operator()(rt::SizeId id, std::int64_t unset = 1);
  /// How many blocks `launch` has. It is 0 if the launch is skipped.
  ir::Expr blocksOf(const rt::Step& launch);
  /// How often `repeat` runs its body, but at most the greatest `int64`.
  ir::Expr countOf(const rt::Step& repeat);

 private:
  ir::Expr read(rt::SizeId id);
  ir::Expr combine(const rt::SizeNode& node);

  Workspace& work_;
  Leaf leaf_;
  std::map<rt::SizeId, ir::Expr> known_;
};

/// Adds the variables that a size reads to `variables`.
void addVariablesOf(const rt::Sizes& sizes, rt::SizeId id, std::set<int>& variables);

/// True of a `Repeat` that may run its body more than once.
bool isLoop(const rt::Sizes& sizes, const rt::Step& step);

}  // namespace ndk::middle
