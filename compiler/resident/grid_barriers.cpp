#include "compiler/resident/grid_barriers.h"

#include <map>

#include "compiler/resident/step_sizes.h"

namespace ndk::middle {
namespace {

using rt::StepKind;

struct Use {
  Memory memory;
  bool writes = false;
  bool isOnFirstBlock = false;

  auto operator<=>(const Use&) const = default;
};
using Uses = std::set<Use>;

/// A launch that can fail writes this, and a fetch reads it: only a barrier spreads the news.
constexpr Memory kFailure{rt::Word::Kind::Latch, 0};

bool conflict(const Use& later, const Use& earlier) {
  if (later.memory == kFailure)
    return earlier.memory == kFailure && earlier.writes && !later.writes;
  return later.memory == earlier.memory && (later.writes || earlier.writes) &&
         !(later.isOnFirstBlock && earlier.isOnFirstBlock);
}

class Placer {
 public:
  Placer(const Workspace& work, const Launches& launches, const Replication& replication,
         StepRun steps)
      : variant_(work.variant),
        launches_(launches),
        replication_(replication),
        swapped_(hostUsesOf(work, steps).swapped) {}

  /// `pending` is what may have been done since the last barrier. Gives the same for the end.
  Uses run(StepRun steps, Uses pending) {
    for (const rt::Step& step : steps) {
      if (step.kind == StepKind::Repeat) pending = runRepeat(step, std::move(pending));
      if (step.kind == StepKind::Exit) atExits_[step.variable].merge(Uses(pending));
      if (step.kind == StepKind::Launch || step.kind == StepKind::Fetch) add(step, pending);
    }
    return pending;
  }

  std::set<const rt::Step*> barriers;

 private:
  /// What a loop's head may find only grows, from one try to the next.
  Uses runRepeat(const rt::Step& repeat, Uses pending) {
    Uses& atHead = atHeads_[&repeat];
    atHead.merge(pending);
    for (bool grew = true; grew;) {
      const std::size_t before = atHead.size();
      pending = run(repeat.body, atHead);
      if (!isLoop(variant_.sizes, repeat)) break;
      atHead.merge(Uses(pending));
      grew = atHead.size() != before;
    }
    pending.merge(Uses(atHead));
    pending.merge(Uses(atExits_[repeat.variable]));
    return pending;
  }

  void add(const rt::Step& step, Uses& pending) {
    Uses uses = usesOf(step);
    for (const Use& use : uses) {
      if (std::ranges::any_of(pending, [&](const Use& other) { return conflict(use, other); }))
        barriers.insert(&step);
    }
    if (barriers.contains(&step)) pending.clear();
    pending.merge(uses);
  }

  /// Any of the swapped buffers may be at the address of any other.
  Uses usesOf(const rt::Step& step) const {
    const bool isLaunch = step.kind == StepKind::Launch;
    Uses uses;
    for (std::size_t k = 0; k < step.words.size(); ++k) {
      const Memory memory = memoryOf(step.words[k]);
      if (!isMemory(step.words[k]) || replication_.cells.contains(memory)) continue;
      uses.insert({swapped_.contains(memory) ? *swapped_.begin() : memory,
                   isLaunch && !launches_.functions[step.function].arguments[k].readOnly,
                   isLaunch && hasOneBlock(variant_.sizes, step) &&
                       !replication_.launches.contains(&step)});
    }

    if (!isLaunch || contains(launches_.functions[step.function].body, ir::StmtKind::Report))
      uses.insert({kFailure, isLaunch});
    return uses;
  }

  const rt::Variant& variant_;
  const Launches& launches_;
  const Replication& replication_;
  std::set<Memory> swapped_;
  std::map<const rt::Step*, Uses> atHeads_;
  std::map<int, Uses> atExits_;
};

}  // namespace

std::set<const rt::Step*> placeGridBarriers(const Workspace& work, const Launches& launches,
                                            const Replication& replication, StepRun steps) {
  Placer placer(work, launches, replication, steps);
  placer.run(steps, {});
  return std::move(placer.barriers);
}

}  // namespace ndk::middle
