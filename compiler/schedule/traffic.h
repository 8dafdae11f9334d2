#pragma once

#include "compiler/schedule/workspace.h"

namespace ndk::schedule {

/// The memory that one statement touches over a whole launch.
struct Stream {
  const ir::Stmt* access = nullptr;
  ir::Expr offset;  ///< As it is away from the array's edges.
  int bytes = 0;    ///< Of one element.
  /// About how many bytes it touches, taking every unknown size to be large.
  double weight = 0;
  bool isHeavy = false;  ///< Its weight is close to the greatest.
  bool isConditional = false;
  std::vector<const ir::Stmt*> loops;  ///< Those around it, outermost first.

  bool isWrite() const { return access->isWrite(); }
  bool isInside(const ir::Stmt& loop) const;
};

/// How a nest moves through memory. It points into the nest, which must not change meanwhile.
class Traffic {
 public:
  Traffic(Workspace& work, const Nest& nest);

  const std::vector<Stream>& streams() const { return streams_; }
  const std::vector<Stream>& heavy() const { return heavy_; }
  std::vector<Stream> streamsIn(const ir::Stmt& loop) const;
  std::vector<Stream> heavyIn(const ir::Stmt& loop) const;

  /// How far `stream` moves for each step of an axis or loop counter; null if that is irregular.
  ir::Expr slope(const Stream& stream, ir::Expr variable);
  bool moves(const Stream& stream, ir::Expr variable);
  /// The slope, if it is so small that neighbours along `variable` share cache sectors.
  std::optional<int> denseSlope(const Stream& stream, ir::Expr variable);
  /// True if the bounds of some loop change with `variable`.
  bool controlsLoop(ir::Expr variable);

  /// How many loads fetch what another one fetches a step further along `variable`.
  int overlappingLoads(ir::Expr variable);

 private:
  void collect(const ir::Block& block, Stream around);
  void classify(const ir::Stmt& loop, const Stream& inside);
  double weigh(const Stream& stream);
  const ir::ExprSet& dependentsOf(ir::Expr variable);

  Workspace& work_;
  const Nest& nest_;
  ir::Rewriter withoutRemaps_;
  std::vector<Stream> streams_;
  std::vector<Stream> heavy_;
  /// For each `For`, where its streams begin and end in `streams_`.
  std::unordered_map<const ir::Stmt*, std::pair<std::size_t, std::size_t>> spans_;
  /// The axes, and the counters of the loops that always run, between fixed bounds.
  ir::ExprSet independent_;
  bool hasDependentLoop_ = false;
  std::unordered_map<ir::Expr, ir::ExprSet> dependents_;
};

}  // namespace ndk::schedule
