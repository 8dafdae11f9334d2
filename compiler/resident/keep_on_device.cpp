#include "compiler/resident/keep_on_device.h"

#include <map>

#include "compiler/resident/resident_function.h"
#include "compiler/resident/step_sizes.h"

namespace ndk::middle {
namespace {

using namespace ir;

using rt::StepKind;
using Steps = std::vector<rt::Step>;

template <class Set>
bool overlap(const Set& a, const Set& b) {
  return std::ranges::any_of(a, [&](const auto& element) { return b.contains(element); });
}

/// True if `later` needs something that `earlier` changes in the state of the host.
bool needs(const HostUses& later, const HostUses& earlier) {
  return overlap(earlier.set, later.read) || overlap(earlier.swapped, later.used);
}

class Keeper {
 public:
  Keeper(Workspace& work, Launches& launches) : work_(work), launches_(launches) {
    forEachStep(work.variant.steps,
                [&](const rt::Step& step) { variable_ = std::max(variable_, step.variable + 1); });
  }

  /// `around` has the runs of steps that may run after `steps`, outside them.
  void run(Steps& steps, std::vector<StepRun> around, bool isInLoop) {
    for (std::size_t first = 0; first < steps.size(); ++first) {
      if (!holdsLoopOfLaunches(steps[first])) continue;
      const StepRun all(steps), run = withDependants(all.subspan(first));
      std::vector<StepRun> outside = around;
      if (isInLoop) outside.push_back(all.first(first));
      outside.push_back(all.subspan(first + run.size()));
      if (std::optional<rt::Step> resident = replace(run, outside, isInLoop)) {
        const bool mustWait = hasStep(run, StepKind::Fetch) && mayFollowFailure(run, isInLoop);
        const rt::Step wait{
            .kind = StepKind::Fetch, .words = {resident->words[0]}, .variable = variable_};
        auto place = steps.begin() + static_cast<std::ptrdiff_t>(first);
        place = steps.erase(place, place + std::ssize(run) - 1);
        *place = std::move(*resident);
        if (mustWait) steps.insert(place, wait);
        first += mustWait ? 1 : 0;
        continue;
      }
      outside.back() = all.subspan(first + 1);
      this->run(steps[first].body, outside, isInLoop || isLoop(work_.variant.sizes, steps[first]));
    }
  }

 private:
  bool holdsLoopOfLaunches(const rt::Step& step) const {
    if (isLoop(work_.variant.sizes, step)) return hasStep(step.body, StepKind::Launch);
    return std::ranges::any_of(step.body,
                               [&](const rt::Step& inner) { return holdsLoopOfLaunches(inner); });
  }

  /// A grid learns only of its own failures. The made-up values of an earlier one could keep a loop
  /// that data ends going for ever, so the host must look first.
  bool mayFollowFailure(StepRun run, bool isInLoop) const {
    std::set<const rt::Step*> own;
    forEachStep(run, [&](const rt::Step& step) { own.insert(&step); });
    bool isPast = false, mayFail = false;
    forEachStep(work_.variant.steps, [&](const rt::Step& step) {
      isPast |= own.contains(&step) && !isInLoop;
      if (isPast || own.contains(&step) ||
          (step.kind != StepKind::Launch && step.kind != StepKind::Resident))
        return;
      mayFail |= contains(launches_.functions[step.function].body, StmtKind::Report);
    });
    return mayFail;
  }

  StepRun withDependants(StepRun steps) const {
    std::size_t count = 1;
    HostUses uses = hostUsesOf(work_, steps.first(1));
    for (std::size_t k = 1; k < steps.size(); ++k) {
      if (needs(hostUsesOf(work_, steps.subspan(k, 1)), uses))
        uses = hostUsesOf(work_, steps.first(count = k + 1));
    }
    return steps.first(count);
  }

  /// Nothing comes back from the grid to the host. In a loop, a variable that is also set outside
  /// `run` may have to last from one of its turns to the next.
  bool isSelfContained(StepRun run, const std::vector<StepRun>& outside, bool isInLoop) const {
    const HostUses uses = hostUsesOf(work_, run);
    const auto isFixed = [&](Memory memory) {
      if (memory.first == rt::Word::Kind::Array) return !uses.swapped.contains(memory);
      return std::ranges::none_of(variablesSizing(work_, memory),
                                  [&](int variable) { return uses.changes(variable); });
    };
    const auto isNeeded = [&](StepRun other) { return needs(hostUsesOf(work_, other), uses); };
    return uses.exits.empty() && std::ranges::all_of(uses.used, isFixed) &&
           std::ranges::none_of(outside, isNeeded) &&
           (!isInLoop || (uses.swapped.empty() && setsOnlyOwnVariables(run, uses)));
  }

  bool setsOnlyOwnVariables(StepRun run, const HostUses& uses) const {
    int settings = 0;
    const auto count = [&](StepRun steps, int each) {
      forEachStep(steps, [&](const rt::Step& step) {
        if (step.kind == StepKind::Set && uses.set.contains(step.variable)) settings += each;
      });
    };
    count(work_.variant.steps, 1);
    count(run, -1);
    return settings == 0;
  }

  std::optional<rt::Step> replace(StepRun run, const std::vector<StepRun>& outside, bool isInLoop) {
    const ResidentPlan plan = isSelfContained(run, outside, isInLoop)
                                  ? planResident(work_, launches_, run)
                                  : ResidentPlan{Remark{Remark::HostNeedsState}};
    if (!plan.obstacle) {
      work_.remark({.kind = Remark::Resident, .count = std::ssize(plan.groups)});
      return makeResident(work_, launches_, run, plan, variable_);
    }
    // The passes of a tiled time loop are long on purpose, and a scope has its loop's remark.
    const bool isPasses = std::ranges::any_of(run.front().body, [&](const rt::Step& step) {
      return step.kind == StepKind::Launch &&
             launches_.functions[step.function].residentBlocks != 0;
    });
    if (!isPasses && (isLoop(work_.variant.sizes, run.front()) || hasStep(run, StepKind::Exit)))
      work_.remark({.kind = Remark::NotResident, .parts = {*plan.obstacle}});
    return std::nullopt;
  }

  Workspace& work_;
  Launches& launches_;
  int variable_ = kMaxRank;  ///< No step has a variable from this one on.
};

/// Keeps only the functions that `steps` launch.
void collectFunctions(Steps& steps, std::vector<Function>& all, std::vector<Function>& kept) {
  for (rt::Step& step : steps) {
    collectFunctions(step.body, all, kept);
    if (step.kind != StepKind::Launch && step.kind != StepKind::Resident) continue;
    kept.push_back(std::move(all[step.function]));
    step.function = static_cast<int>(kept.size()) - 1;
  }
}

}  // namespace

void keepOnDevice(Workspace& work, Launches& launches) {
  Steps& steps = work.variant.steps;
  Keeper(work, launches).run(steps, {}, false);
  if (!hasStep(steps, StepKind::Resident)) return;
  std::vector<Function> all = std::exchange(launches.functions, {});
  collectFunctions(steps, all, launches.functions);
  work.variant.functions.clear();
  for (const Function& function : launches.functions)
    work.variant.functions.push_back(function.name);
  if (!hasStep(steps, StepKind::Fetch))
    std::erase_if(work.remarks, [](const Remark& remark) { return remark.kind == Remark::Waits; });
}

}  // namespace ndk::middle
