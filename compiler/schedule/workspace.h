#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/schedule/algebra.h"
#include "compiler/schedule/assumptions.h"
#include "compiler/schedule/schedule.h"

namespace ndk::schedule {

/// `index` runs from 0 up to the launch-invariant `extent`, which is not negative.
struct Dimension {
  ir::Expr index;
  ir::Expr extent;
};

/// The work of one launch before it is mapped to threads: independent items over parallel axes.
struct Nest {
  std::vector<Dimension> axes;
  ir::Block body;
  std::string purpose;  ///< For `explain`; empty for the kernel's own work.
  ir::Expr when;        ///< If set, the launch is skipped where this is false.
  /// Set once a long loop has been cut into chunks along the first axis.
  bool isChunked = false;
  /// `@block`: the threads along each axis, which then stay as they are written.
  std::vector<int> blockShape;
};

inline void appendNests(std::vector<Nest>& nests, std::vector<Nest> more) {
  for (Nest& nest : more) nests.push_back(std::move(nest));
}

struct Layout {
  std::vector<ir::Expr> strides;  ///< In elements.
  std::vector<int> depth;         ///< For each dim, how many others lie closer together in memory.
};

/// Holds every value that an integer can take, and maybe more.
struct Interval {
  Wide low = 0;
  Wide high = 0;

  bool fits(ir::Type type) const { return minOf(type) <= low && high <= maxOf(type); }
};

/// Sizes up to this leave room in `int32` for the sum of two indices and a tile.
constexpr std::int64_t kNarrowLimit = 1'000'000'000;

/// What the passes share while one variant is made.
class Workspace {
 public:
  explicit Workspace(const Request& request);

  const Request& request;
  ir::Context& context;
  Assumptions assume;
  Algebra algebra;
  std::vector<ir::Array> arrays;
  std::vector<Layout> layouts;
  /// The serial axes that take a launch for each step, outermost first. Their counters are
  /// variables rather than sizes, so that no guard can speak of them.
  std::vector<Dimension> steps;
  /// What is known of the variables that no statement in a nest defines.
  std::unordered_map<ir::Expr, Interval> bounds;
  /// The size in bytes of each temporary array, in order of creation.
  std::vector<std::pair<ir::ArrayId, ir::Expr>> temporaries;
  /// The `float32` outputs in which atomics may make long sums.
  std::set<ir::ArrayId> longAtomicSums;
  /// The lengths given to chunks of loops, none of which is negative.
  ir::ExprSet chunkLengths;
  std::vector<Remark> remarks;

  const ir::Array& operator[](ir::ArrayId id) const { return arrays[static_cast<std::size_t>(id)]; }
  const Layout& layoutOf(ir::ArrayId id) const { return layouts[static_cast<std::size_t>(id)]; }
  bool isGpu() const { return request.target != rt::Target::Cpu; }
  ir::Expr integer(std::int64_t value) { return context.integer(value); }
  ir::Expr newIndex(std::string name) { return context.variable(std::move(name), ir::Type::Int64); }
  ir::Expr processors();

  /// Adds a row-major array.
  ir::ArrayId addArray(std::string name, ir::Type type, ir::Space space,
                       std::vector<ir::Expr> shape);
  ir::Expr elementCount(ir::ArrayId id);
  ir::Expr itemCount(const std::vector<Dimension>& axes);
  /// The canonical offset of an element, in elements.
  ir::Expr offsetOf(ir::ArrayId id, const std::vector<ir::Expr>& indices);

  /// True only if `value` is always a multiple of `factor`, a power of two.
  bool isMultiple(ir::Expr value, std::int64_t factor);
  /// True only if `count` elements from `offset` on are aligned to their whole size.
  bool isAligned(ir::ArrayId id, ir::Expr offset, int count);

  void remark(ir::SiteId site, std::string text);
  /// The planner's `choice`, unless the request overrides it.
  int tuned(std::string_view name, int choice) const;

 private:
  ir::Expr withoutMasks(ir::Expr value, std::int64_t factor);
};

Layout rowMajor(Workspace& work, const std::vector<ir::Expr>& shape);

/// For a `divisor` above 0 and a `value` that is not negative.
inline ir::Expr ceilDiv(ir::Expr value, ir::Expr divisor) {
  return (value + (divisor - 1)) / divisor;
}
inline ir::Expr ceilDiv(ir::Expr value, std::int64_t divisor) {
  return ceilDiv(value, value.context().integer(divisor, value.type()));
}

/// `for (index in 0:extent)`, whose iterations are items.
ir::Stmt loopOverItems(const Dimension& dimension, ir::Block body);
/// Appends `Let name = value` and gives the variable.
ir::Expr define(ir::Block& out, std::string name, ir::Expr value);
/// Appends a `Load` and gives the variable.
ir::Expr load(const Workspace& work, ir::Block& out, ir::Element element);
inline ir::Element elementOf(const ir::Stmt& access) {
  return {access.array, access.indices, access.site};
}
/// Propagates values, drops repeated loads and dead code, and spells indices and loop bounds
/// canonically.
void tidy(Workspace& work, ir::Block& block);

}  // namespace ndk::schedule
