#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/ir/kernel.h"

namespace ndk::safety {

enum class AxisRole : std::uint8_t {
  Parallel,
  /// Parallel, but its bounds use another parallel axis, or it lies inside such an axis.
  Ragged,
  ThreadLoop,  ///< Serial, and no value crosses between items of different parallel indices.
  LaunchLoop,  ///< Serial, with a launch for each step.
};

struct AxisFacts {
  AxisRole role = AxisRole::Parallel;
  std::string reason;  ///< For `explain`.

  bool isSerial() const { return role >= AxisRole::ThreadLoop; }
};

/// How one index of an access is kept in range.
enum class Settlement : std::uint8_t {
  Proved,
  AtLaunch,   ///< By one of `Facts::launchChecks`.
  InKernel,   ///< With a boundary mode, this means only that the dim may be empty.
  Remapped,   ///< By the array's boundary mode; the dim is not empty, or the mode is `Constant`.
  Unchecked,  ///< `@unchecked` dropped an in-kernel check.
};

struct IndexFacts {
  Settlement settlement = Settlement::InKernel;
  /// If set on an `InKernel` index: a size expression under which the check cannot fail.
  ir::Expr safeWhen;
  std::string reason;  ///< For `explain`.
};

struct SiteFacts {
  std::vector<IndexFacts> indices;
  /// Of an `Accumulate`: another item that runs in the same launch, on another thread, may touch
  /// the element. Its operand then has the type `computeTypeOf(element)`.
  bool contends = false;
  /// Of an `Accumulate` in a kernel that is not strict: a loop or a serial axis around it does
  /// nothing to the array but accumulate, so the element need not be rounded at each update.
  bool isRunningTotal = false;
  /// Of an `Accumulate`: other items of a nest around it may touch the element.
  bool contendsInNest = false;
  /// Of a write: another item may write the element too, in any order, and one of the two stores.
  bool mayRace = false;
  /// Of an axis of a nest; and `Parallel` for a plain loop whose iterations were found independent,
  /// which is asked only if the kernel has no parallel axis, a nest or a large local.
  std::optional<AxisFacts> axis;

  bool isShared() const { return contends || contendsInNest; }
};

/// The call is refused unless `holds`; `index` is then that of an item that would fail.
struct LaunchCheck {
  ir::SiteId site = ir::SiteId::None;
  ir::ArrayId array = ir::ArrayId::None;  ///< Unset for a check of sizes, which `index` then has.
  ir::Expr holds;
  std::vector<ir::Expr> index;
  /// The axes and loops that the index depends on, each with its value there.
  std::vector<std::pair<ir::Expr, ir::Expr>> item;
};

struct Facts {
  std::vector<AxisFacts> axes;
  /// The serial axes, outermost first. Every `LaunchLoop` comes before every `ThreadLoop`.
  std::vector<int> serialOrder;
  std::vector<SiteFacts> sites;
  std::vector<LaunchCheck> launchChecks;
  /// For each array, null or a size expression under which its initial contents cannot be seen: the
  /// items write each element of an output, or each that is read of a local, before any read.
  std::vector<ir::Expr> overwritten;
  /// For each nest: the accumulations that contend when its `Parallel` axes are those of a launch.
  std::map<int, std::set<ir::SiteId>> contending;
  /// Null, or facts in which less contends. They hold when the size expression `noOverflow` does.
  std::shared_ptr<const Facts> withoutOverflow;
  ir::Expr noOverflow;

  SiteFacts& operator[](ir::SiteId id) { return sites.at(static_cast<std::size_t>(id)); }
  const SiteFacts& operator[](ir::SiteId id) const {
    return sites.at(static_cast<std::size_t>(id));
  }
};

}  // namespace ndk::safety
