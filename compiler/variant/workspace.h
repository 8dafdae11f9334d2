#pragma once

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/algebra.h"
#include "compiler/ir/program.h"
#include "compiler/ir/queries.h"
#include "compiler/variant/assumptions.h"
#include "compiler/variant/remark.h"
#include "compiler/variant/request.h"

namespace ndk::middle {

using ir::Dimension;
using ir::Stage;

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
  safety::Facts facts;
  /// Strict if any of the code comes from a kernel that is, and fast only if all of it does.
  ir::Attributes attributes;
  Assumptions assume;
  ir::Algebra algebra;
  std::vector<ir::Array> arrays;
  std::vector<Layout> layouts;
  std::vector<ir::UserOperator> operators;  ///< Those of the kernel, then those that passes add.
  /// Those of the `Repeat`s around the main stages, outermost first. Their indices are
  /// variables rather than sizes, so that no guard can speak of them.
  std::vector<Dimension> steps;
  /// What is known of the variables that no statement in a stage defines.
  std::unordered_map<ir::Expr, Interval> bounds;
  /// The size in bytes of each temporary array: a program's buffers, then those that passes add.
  std::vector<std::pair<ir::ArrayId, ir::Expr>> temporaries;
  /// The `float32` outputs in which atomics may make long sums.
  std::set<ir::ArrayId> longAtomicSums;
  /// The lengths given to chunks of loops, none of which is negative.
  ir::ExprSet chunkLengths;
  std::vector<Remark> remarks;
  /// For a site that a pass added: the site of the source that remarks about it belong to.
  std::map<ir::SiteId, ir::SiteId> origins;
  /// The descriptor so far, and what adds expressions to it.
  rt::Variant variant;
  ir::SizeBuilder sizes{variant.sizes};

  const ir::Array& operator[](ir::ArrayId id) const {
    return arrays.at(static_cast<std::size_t>(id));
  }
  const Layout& layoutOf(ir::ArrayId id) const { return layouts.at(static_cast<std::size_t>(id)); }
  bool isGpu() const { return request.target.isGpu(); }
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

  void remark(Remark remark);
  /// Runs something on a copy of a stage that will be thrown away, so that it leaves no remark and
  /// no array. Its guards stay, since what it finds steers the variant.
  template <class Attempt>
  auto asTrial(const Attempt& attempt) {
    const Trial trial(*this);
    return attempt();
  }
  /// The planner's `choice`, unless the request overrides it.
  int tuned(std::string_view name, int choice) const;

 private:
  struct Trial {
    explicit Trial(Workspace& work)
        : work(work), arrays(work.arrays.size()), temporaries(work.temporaries.size()) {
      ++work.trials_;
    }
    ~Trial() {
      --work.trials_;
      work.arrays.resize(arrays);
      work.layouts.resize(arrays);
      work.temporaries.resize(temporaries);
    }
    Workspace& work;
    std::size_t arrays;
    std::size_t temporaries;
  };

  ir::Expr withoutMasks(ir::Expr value, std::int64_t factor);

  int trials_ = 0;
};

/// True if the layouts of the call are known, and `@block` leaves the mapping to the compiler.
inline bool isTunable(const Workspace& work, const Stage& stage) {
  return work.assume.isInformed() && stage.blockShape.empty();
}

inline ir::Expr isInside(ir::Expr index, ir::Expr extent) {
  return le(0, index) & lt(index, extent);
}

Layout rowMajor(Workspace& work, const std::vector<ir::Expr>& shape);

/// The greatest power of two that is at most `value`, or 1.
inline int floorPowerOfTwo(std::int64_t value) {
  return static_cast<int>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 1))));
}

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
}  // namespace ndk::middle
