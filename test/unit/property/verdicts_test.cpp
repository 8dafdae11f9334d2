// Compares each verdict of the analysis with what the items of random calls really do.
// NDK_PROPERTY_CASES sets the number of kernels, and NDK_PROPERTY_SEED the first seed.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <set>

#include "compiler/ir/traverse.h"
#include "test/unit/analysis/analysed.h"
#include "test/unit/property/enumeration.h"

namespace ndk::test {
namespace {

using ir::StmtKind;
using safety::AxisRole;
using safety::Settlement;

constexpr int kCallsPerKernel = 16;
constexpr int kCallsToFindConflict = 4000;

/// How often each kind of verdict was put to the test.
using Tally = std::map<std::string, std::int64_t>;

void require(bool holds, const char* claim) {
  if (!holds) throw std::runtime_error(claim);
}

class Judge {
 public:
  Judge(const GeneratedKernel& generated, Tally& tally)
      : isAffine_(generated.isAffine),
        subject_(generated.source),
        kernel_(subject_.normalised),
        facts_(subject_.facts),
        enumerator_(subject_.lowered, facts_.serialOrder),
        tally_(tally) {
    ir::forEachStmt(kernel_.body, [&](const ir::Stmt& stmt) { statements_[stmt.site] = &stmt; });
    stopsOnFailure_ = ir::anyStmt(subject_.lowered.body,
                                  [](const ir::Stmt& stmt) { return stmt.kind == StmtKind::Loop; });
  }

  void run(Dice& dice) {
    for (int i = 0; i < kCallsPerKernel; ++i) {
      const auto call = enumerator_.run(dice, i < 8 ? 3 : 6, i % 4 == 3);
      if (!call) continue;
      try {
        checkErrors(*call);
        checkIndices(*call, passesLaunchChecks(*call));
        checkSharing(*call);
        if (!call->fails) checkCoverage(*call);
      } catch (const std::runtime_error& broken) {
        throw std::runtime_error(fmt::format("{}, with {}\n{}", broken.what(),
                                             call->describe(kernel_), subject_.messages()));
      }
    }
    if (isAffine_) checkExactness(dice);
  }

 private:
  using Pairs = std::function<void(const Event& earlier, const Event& later)>;

  bool isRefusedByCompiler(ir::SiteId site) const {
    return std::ranges::any_of(subject_.diagnostics.all(), [&](const Diagnostic& each) {
      return each.name == "out-of-bounds" && each.range.begin == kernel_[site].range.begin &&
             each.range.end == kernel_[site].range.end;
    });
  }

  void checkErrors(const Call& call) {
    for (const Event& event : call.events) {
      if (!isRefusedByCompiler(event.site)) continue;
      ++tally_["out-of-bounds"];
      require(call.fails, "an access that was refused at compile time ran safely");
      return;
    }
  }

  bool passesLaunchChecks(const Call& call) {
    bool passes = true;
    for (const safety::LaunchCheck& check : facts_.launchChecks) {
      if (call.holds(check.holds)) continue;
      passes = false;
      ++tally_["refused at launch"];
      require(call.fails, "a safe call was refused at launch");
      const auto isWitness = [&](const Event& event) {
        const auto matches = [&](ir::Expr index, std::int64_t seen) {
          return index.is(0) || static_cast<std::int64_t>(call.evaluate(index)) == seen;
        };
        return event.site == check.site && event.fails &&
               std::ranges::equal(check.index, event.index, matches);
      };
      require(stopsOnFailure_ || std::ranges::any_of(call.events, isWitness),
              "a launch check names an index at which no item fails");
    }
    return passes;
  }

  void checkIndices(const Call& call, bool launches) {
    std::set<std::pair<ir::SiteId, std::size_t>> counted;
    for (const Event& event : call.events) {
      for (std::size_t dim = 0; dim < event.index.size(); ++dim) {
        const safety::IndexFacts& index = facts_[event.site].indices.at(dim);
        const std::int64_t extent = call.shapeOf(event.array)[dim];
        const auto& modes = kernel_[event.array].boundary;
        const bool inside = event.index[dim] >= 0 && event.index[dim] < extent;
        const bool safe =
            inside || (!modes.empty() && (extent > 0 || modes[dim] == ir::Boundary::Constant));
        const auto claim = [&](const char* name, bool holds) {
          if (counted.emplace(event.site, dim).second) ++tally_[name];
          require(holds, name);
        };
        if (index.settlement == Settlement::Proved) claim("proved in range", inside);
        if (!launches) continue;
        if (index.settlement == Settlement::AtLaunch) claim("passed at launch", inside);
        if (index.settlement == Settlement::Remapped) claim("remapped", safe);
        if (index.safeWhen && call.holds(index.safeWhen)) claim("safe behind a guard", safe);
      }
    }
  }

  /// Visits the accesses of different items to one element of an output, of which one writes.
  void forEachPair(const Call& call, const Pairs& visit) const {
    std::map<std::pair<ir::ArrayId, Point>, std::vector<const Event*>> byElement;
    for (const Event& event : call.events) {
      if (!kernel_[event.array].isOutput) continue;
      auto& earlier = byElement[{event.array, event.index}];
      const auto repeats = [&](const Event* other) {
        return other->site == event.site && other->item == event.item;
      };
      if (std::ranges::any_of(earlier, repeats)) continue;
      for (const Event* other : earlier) {
        const bool writes = other->kind != StmtKind::Load || event.kind != StmtKind::Load;
        if (writes && other->item != event.item) visit(*other, event);
      }
      if (earlier.size() < 200) earlier.push_back(&event);
    }
  }

  bool agreeOn(const Event& a, const Event& b, AxisRole role) const {
    for (std::size_t axis = 0; axis < a.item.size(); ++axis) {
      if (facts_.axes[axis].role == role && a.item[axis] != b.item[axis]) return false;
    }
    return true;
  }

  bool inOneStep(const Event& a, const Event& b) const {
    return agreeOn(a, b, AxisRole::LaunchLoop) && agreeOn(a, b, AxisRole::ThreadLoop);
  }

  bool accumulates(const Event& event) const {
    return event.kind == StmtKind::Accumulate ||
           (event.kind == StmtKind::Atomic && statements_.at(event.site)->results.empty());
  }

  bool commute(const Event& a, const Event& b) const {
    const ir::Stmt &first = *statements_.at(a.site), &second = *statements_.at(b.site);
    if (accumulates(a) && accumulates(b)) return first.combine == second.combine;
    return a.kind == StmtKind::Store && b.kind == StmtKind::Store &&
           first.operands == second.operands && first.operands[0].op() == ir::Op::Constant;
  }

  bool conflict(const Event& a, const Event& b) const {
    if (commute(a, b) || (a.kind == StmtKind::Atomic && b.kind == StmtKind::Atomic)) return false;
    return a.kind < StmtKind::Accumulate || b.kind < StmtKind::Accumulate ||
           statements_.at(a.site)->combine != statements_.at(b.site)->combine;
  }

  void checkSharing(const Call& call) {
    const bool allMarked = std::ranges::none_of(
        kernel_.axes, [](const ir::Axis& axis) { return axis.marking == ir::Marking::None; });
    const bool races = subject_.reports("race"), warns = subject_.reports("possible-race");
    std::set<const char*> seen;
    const bool isNarrower = call.holds(facts_.noOverflow);
    if (isNarrower) seen.insert("apart behind a guard");
    const safety::Facts& facts = isNarrower ? *facts_.withoutOverflow : facts_;
    forEachPair(call, [&](const Event& a, const Event& b) {
      if (a.fails || !agreeOn(a, b, AxisRole::LaunchLoop) || agreeOn(a, b, AxisRole::Parallel)) {
        return;
      }
      const bool reads = a.kind == StmtKind::Load || b.kind == StmtKind::Load;
      for (const Event* event : {&a, &b}) {
        if (!accumulates(*event) || (reads && allMarked)) continue;
        seen.insert("accumulations that meet");
        require(facts[event->site].contends, "an accumulation meets another thread unannounced");
      }
      require(inOneStep(a, b) || commute(a, b), "a value crosses threads within a launch");
      if (!inOneStep(a, b) || !conflict(a, b)) return;
      seen.insert("conflicts");
      require(races || !isAffine_, "an affine race was accepted");
      require(races || warns || allMarked || !reads, "a read races without a warning");
    });
    for (const char* name : seen) ++tally_[name];
    for (const auto& axis : facts_.axes)
      tally_["thread loops"] += axis.role == AxisRole::ThreadLoop;
  }

  void checkCoverage(const Call& call) {
    for (std::size_t i = 0; i < kernel_.arrays.size(); ++i) {
      if (!call.holds(facts_.overwritten[i])) continue;
      std::map<Point, std::vector<const Event*>> stores;
      for (const Event& event : call.events) {
        if (event.array != static_cast<ir::ArrayId>(i)) continue;
        const auto precedes = [&](const Event* store) {
          return store->item == event.item || !inOneStep(*store, event);
        };
        auto& earlier = stores[event.index];
        if (event.kind == StmtKind::Store) earlier.push_back(&event);
        require(std::ranges::any_of(earlier, precedes), "an item reads what a dropped fill held");
      }
      std::int64_t count = 1;
      for (const std::int64_t extent : call.shapes[i]) count *= extent;
      tally_["dropped fills"] += count > 0;
      require(std::ssize(stores) == count, "a fill was dropped, but an element is never stored");
    }
  }

  /// In an affine kernel, a race and each axis that was made serial must have a real cause.
  void checkExactness(Dice& dice) {
    std::set<std::size_t> unexplained;  // Positions in the serial order; its end is the race.
    const auto& order = facts_.serialOrder;
    for (std::size_t i = 0; i < order.size(); ++i) {
      if (kernel_.axes[order[i]].marking == ir::Marking::None) unexplained.insert(i);
    }
    if (subject_.reports("race")) unexplained.insert(order.size());
    tally_["races and serial axes"] += std::ssize(unexplained);
    for (int i = 0; i < kCallsToFindConflict && !unexplained.empty(); ++i) {
      const auto call = enumerator_.run(dice,
                                        i < 40     ? 4
                                        : i < 1000 ? 8
                                        : i < 3000 ? 14
                                                   : 28,
                                        false);
      if (!call) continue;
      forEachPair(*call, [&](const Event& a, const Event& b) {
        const auto differs = [&](int axis) { return a.item[axis] != b.item[axis]; };
        if (conflict(a, b)) unexplained.erase(std::ranges::find_if(order, differs) - order.begin());
      });
    }
    // A failed access ends C-style loops, which hides the conflicts in them.
    if (!unexplained.empty() && !stopsOnFailure_) {
      throw std::runtime_error("no call shows the conflict\n" + subject_.messages());
    }
    require(!subject_.reports("possible-race"), "an affine kernel was left in doubt");
  }

  bool isAffine_;
  Analysed subject_;
  const ir::Kernel& kernel_;
  const safety::Facts& facts_;
  Enumerator enumerator_;
  Tally& tally_;
  std::map<ir::SiteId, const ir::Stmt*> statements_;
  bool stopsOnFailure_ = false;
};

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoll(text) : otherwise;
}

TEST(Verdicts, AgreeWithEnumeration) {
  const std::int64_t first = setting("NDK_PROPERTY_SEED", 1);
  const std::int64_t count = setting("NDK_PROPERTY_CASES", 1500);
  Tally tally;
  int failures = 0;
  for (std::int64_t seed = first; seed < first + count && failures < 10; ++seed) {
    Dice dice(seed);
    const GeneratedKernel kernel = generateKernel(dice);
    try {
      Judge(kernel, tally).run(dice);
    } catch (const std::exception& broken) {
      ++failures;
      ADD_FAILURE() << "seed " << seed << ": " << broken.what() << "\n" << kernel.source;
    }
  }
  fmt::print("{}\n", tally);
  if (count < 1000) return;
  for (const char* verdict :
       {"proved in range", "passed at launch", "refused at launch", "safe behind a guard",
        "remapped", "out-of-bounds", "conflicts", "accumulations that meet", "thread loops",
        "dropped fills", "races and serial axes", "apart behind a guard"}) {
    EXPECT_GT(tally[verdict], 20) << "too few kernels put this to the test: " << verdict;
  }
}

}  // namespace
}  // namespace ndk::test
