#include "compiler/analysis/safety/axes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "compiler/analysis/safety/overlap.h"

namespace ndk::safety {
namespace {

using ir::Marking;
using ir::StmtKind;

/// Beyond this many different accesses to one array, comparing each with each takes too long.
constexpr std::size_t kMaxComparedAccesses = 1000;

AxisMask bit(std::size_t axis) { return AxisMask{1} << axis; }

/// Two accesses to one array, at least one a write, that different items might make to one element.
struct Pair {
  const Access* write = nullptr;
  const Access* other = nullptr;
  bool isUndecided = false;  ///< It stands for pairs that were not compared.
  bool commutes = false;     ///< Their order never matters.
  bool conflicts = false;    ///< They must not happen in one step.
};

bool isUpdate(const Access& access) {
  return access.is(StmtKind::Accumulate) || access.is(StmtKind::Atomic);
}

Pair pairOf(const Access& a, const Access& b) {
  Pair pair = a.stmt->isWrite() ? Pair{&a, &b} : Pair{&b, &a};
  const bool sameOperator = isUpdate(a) && isUpdate(b) && a.stmt->combine == b.stmt->combine &&
                            a.stmt->userOperator == b.stmt->userOperator;
  const bool sameConstant = a.is(StmtKind::Store) && b.is(StmtKind::Store) &&
                            a.stmt->operands[0].op() == ir::Op::Constant &&
                            a.stmt->operands == b.stmt->operands;
  pair.commutes = sameConstant || (sameOperator && a.isAccumulation() && b.isAccumulation());
  pair.conflicts =
      !sameConstant && !sameOperator && !(a.is(StmtKind::Atomic) && b.is(StmtKind::Atomic));
  return pair;
}

/// Accesses with equal keys take part in the same conflicts.
std::vector<std::uintptr_t> keyOf(const Access& access) {
  const ir::Stmt& stmt = *access.stmt;
  const bool storesConstant =
      access.is(StmtKind::Store) && stmt.operands[0].op() == ir::Op::Constant;
  std::vector<std::uintptr_t> key{
      reinterpret_cast<std::uintptr_t>(access.region), static_cast<std::uintptr_t>(stmt.array),
      static_cast<std::uintptr_t>(stmt.kind),          static_cast<std::uintptr_t>(stmt.combine),
      static_cast<std::uintptr_t>(stmt.userOperator),  stmt.results.size(),
      storesConstant ? stmt.operands[0].id() + 1 : 0};
  for (const ir::Expr index : access.indices) key.push_back(index.id());
  return key;
}

class Assigner {
 public:
  Assigner(Model& strict, Model& lenient, const SourceFile& file, Facts& facts,
           Diagnostics& diagnostics, bool isImplied)
      : isImplied_(isImplied),
        kernel_(strict.kernel()),
        accesses_(strict.accesses()),
        strict_(strict),
        lenient_(lenient),
        file_(file),
        facts_(facts),
        diagnostics_(diagnostics),
        parallel_(bit(kernel_.axes.size()) - 1) {}

  void run() {
    findPairs();
    chooseSerialAxes();
    reportConflicts();
    chooseLaunchLoops();
    const AxisMask ragged = findRaggedAxes();
    findMeetings(parallel_ & ~ragged, &SiteFacts::contends);
    if (ragged != 0) findMeetings(parallel_, &SiteFacts::contendsInNest);
  }

  void findSerialAxes() {
    findPairs();
    chooseSerialAxes();
  }

  bool areItemsIndependent() {
    findPairs();
    return std::ranges::all_of(
        pairs_, [&](const Pair& pair) { return ask(strict_, pair, 0, parallel_) == Verdict::No; });
  }

 private:
  void findPairs() {
    std::map<std::vector<std::uintptr_t>, const Access*> firsts;
    std::map<ir::ArrayId, std::vector<const Access*>> byArray;
    for (const Access& access : accesses_.all) {
      if (!kernel_[access.array()].isOutput) continue;
      const auto [first, isNew] = firsts.emplace(keyOf(access), &access);
      alike_[first->second].push_back(&access);
      if (isNew) byArray[access.array()].push_back(&access);
    }
    for (const auto& entry : byArray) addPairs(entry.second);
  }

  void addPairs(const std::vector<const Access*>& group) {
    const auto isWrite = [](const Access* access) { return access->stmt->isWrite(); };
    const auto write = std::ranges::find_if(group, isWrite);
    if (write == group.end() || strict_.pinnedAxes(group) == parallel_) return;
    for (std::size_t i = 0; i < group.size(); ++i) {
      if (group.size() > kMaxComparedAccesses) {
        const Pair pair = pairOf(**write, *group[i]);
        pairs_.push_back({pair.write, pair.other, true, pair.commutes, pair.conflicts});
        continue;
      }
      for (std::size_t j = i; j < group.size(); ++j) {
        if (!isWrite(group[i]) && !isWrite(group[j])) continue;
        if (!strict_.arePlainlyApart(*group[i], *group[j])) {
          pairs_.push_back(pairOf(*group[i], *group[j]));
        }
      }
    }
  }

  static Verdict ask(Overlap& overlap, const Pair& pair, AxisMask same, AxisMask differing) {
    if (pair.isUndecided) return differing == 0 ? Verdict::No : Verdict::Undecided;
    return overlap.between(*pair.write, *pair.other, same, differing);
  }

  /// Whether the pair can conflict within a step. An overflow that only enormous values cause is
  /// left out, so that an `int` index is as affine as an `int64` one.
  Verdict conflictAlong(const Pair& pair, AxisMask axes) {
    return pair.conflicts ? ask(lenient_, pair, serial_, axes) : Verdict::No;
  }

  bool isAffine(const Pair& pair) {
    if (!lenient_.isAffine(*pair.write) || !lenient_.isAffine(*pair.other)) return false;
    const bool bothStore = pair.write->is(StmtKind::Store) && pair.other->is(StmtKind::Store);
    return !bothStore || lenient_.runsPredictably(*pair.write) ||
           lenient_.runsPredictably(*pair.other);
  }

  void makeSerial(std::size_t axis, std::string reason) {
    serial_ |= bit(axis);
    parallel_ &= ~bit(axis);
    facts_.serialOrder.push_back(static_cast<int>(axis));
    facts_.axes[axis] = {AxisRole::ThreadLoop, std::move(reason)};
  }

  bool boundsUse(std::size_t axis, AxisMask others) const {
    const ir::Axis& user = kernel_.axes[axis];
    for (std::size_t other = 0; other < axis; ++other) {
      if ((others & bit(other)) == 0) continue;
      const auto uses = [&](ir::Expr bound) { return mentions(bound, kernel_.axes[other].index); };
      if (hasBoundsFromData(kernel_, user) || uses(user.begin) || uses(user.end) || uses(user.step))
        return true;
    }
    return false;
  }

  bool usesParallelAxis(std::size_t axis) const { return boundsUse(axis, parallel_); }

  AxisMask findRaggedAxes() {
    AxisMask ragged = 0;
    for (std::size_t axis = 0; axis < kernel_.axes.size(); ++axis) {
      if ((parallel_ & bit(axis)) == 0 || (ragged == 0 && !usesParallelAxis(axis))) continue;
      ragged |= bit(axis);
      facts_.axes[axis].role = AxisRole::Ragged;
    }
    return ragged;
  }

  void chooseSerialAxes() {
    const std::size_t count = kernel_.axes.size();
    facts_.axes.assign(count, {AxisRole::Parallel, "its items do not conflict"});
    for (std::size_t axis = 0; axis < count; ++axis) {
      const Marking marking = kernel_.axes[axis].marking;
      if (marking == Marking::Serial) makeSerial(axis, "it is marked so");
      if (marking == Marking::Parallel) facts_.axes[axis].reason = "it is marked so";
    }
    for (std::size_t axis = 0; axis + 1 < count; ++axis) {
      if (kernel_.axes[axis].marking != Marking::None || usesParallelAxis(axis)) continue;
      const auto carried = std::ranges::find_if(pairs_, [&](const Pair& pair) {
        return conflictAlong(pair, bit(axis)) != Verdict::No &&
               (kernel_.axes[axis].wasSerial || isAffine(pair));
      });
      if (carried == pairs_.end()) continue;
      makeSerial(axis, describe(*carried));
      if (isOverwrittenAlong(*carried->write, axis)) reportOverwritten(*carried->write, axis);
    }
  }

  /// True if every step of the axis makes `write` to the same elements, and nothing reads them.
  bool isOverwrittenAlong(const Access& write, std::size_t axis) const {
    const auto isCondition = [](const Region* region) { return !region->loop; };
    const auto uses = [&](const Access& other) {
      return other.array() == write.array() && !other.is(StmtKind::Store);
    };
    const auto varies = [&](const Region* region) {
      const Loop& loop = *region->loop;
      return !loop.index || loop.mayStopEarly || !loop.begin.isLaunchInvariant() ||
             !loop.end.isLaunchInvariant();
    };
    const auto isPlace = [&](ir::Expr index) { return !mentions(index, kernel_.axes[axis].index); };
    const std::vector<const Region*> path = write.region->path();
    return !isImplied_ && write.is(StmtKind::Store) &&
           std::ranges::all_of(write.indices, isPlace) && std::ranges::none_of(path, isCondition) &&
           std::ranges::none_of(path, varies) && std::ranges::none_of(accesses_.all, uses);
  }

  void reportOverwritten(const Access& write, std::size_t axis) {
    const std::string& name = kernel_.axes[axis].index.name();
    diagnostics_
        .warning("overwritten", rangeOf(write),
                 fmt::format("each step of `{}` overwrites `{}` unread, so only the last counts",
                             name, textOf(write)))
        .hint(fmt::format("for a sum, write `+=`; if the last is meant, mark the axis `serial {}`",
                          name));
  }

  bool allMarked() const {
    return std::ranges::count(kernel_.axes, Marking::None, &ir::Axis::marking) == 0;
  }

  void reportConflicts() {
    std::set<ir::ArrayId> raced, undecided;
    std::set<const Access*> warned;
    for (const Pair& pair : pairs_) {
      const ir::ArrayId array = pair.write->array();
      if (raced.contains(array) && !pair.other->stmt->isWrite()) continue;
      const Verdict verdict = conflictAlong(pair, parallel_);
      if (verdict == Verdict::No) continue;
      if (pair.other->stmt->isWrite()) noteRacingStores(pair);
      if (raced.contains(array)) continue;
      // Where data decide, no answer of the solver would have made the conflict an error.
      if (verdict == Verdict::Undecided && (pair.isUndecided || isAffine(pair))) {
        if (undecided.insert(array).second) reportUndecided(pair);
      } else if (isAffine(pair)) {
        raced.insert(array);
        reportRace(pair);
      } else if (pair.other->is(StmtKind::Load) && !allMarked() &&
                 warned.insert(pair.other).second) {
        reportPossibleRace(pair);
      }
      noteUnorderedPair(pair);
    }
  }

  void noteRacingStores(const Pair& pair) {
    if (!pair.write->is(StmtKind::Store) && !pair.other->is(StmtKind::Store)) return;
    for (const Access* side : {pair.write, pair.other}) {
      for (const Access* access : alike_.at(side)) facts_[access->stmt->site].mayRace = true;
    }
  }

  void noteUnorderedPair(const Pair& pair) {
    if (!explained_.insert(pair.write->array()).second) return;
    for (std::size_t axis = 0; axis < kernel_.axes.size(); ++axis) {
      if (kernel_.axes[axis].marking != Marking::None || (parallel_ & bit(axis)) == 0) continue;
      if (conflictAlong(pair, bit(axis)) == Verdict::No) continue;
      facts_.axes[axis].reason = fmt::format(
          "only data, or indices that are not affine, decide whether its items meet at `{}`; if "
          "they do, their order is unspecified",
          textOf(*pair.write));
    }
  }

  /// Serial axes need launches, from the outermost on, until no value passes between threads.
  void chooseLaunchLoops() {
    const bool prints = ir::anyStmt(
        kernel_.body, [](const ir::Stmt& stmt) { return stmt.kind == StmtKind::Print; });
    bool setsBounds = false;
    for (std::size_t axis = 0; axis < kernel_.axes.size(); ++axis)
      setsBounds |= boundsUse(axis, serial_);
    for (const int axis : facts_.serialOrder) {
      if (setsBounds) {
        launched_ |= bit(axis);
        facts_.axes[axis].role = AxisRole::LaunchLoop;
        facts_.axes[axis].reason += "; the bounds of another axis change with the steps";
        continue;
      }
      const auto crossing = std::ranges::find_if(pairs_, [&](const Pair& pair) {
        return !pair.commutes && ask(strict_, pair, launched_, parallel_) != Verdict::No;
      });
      if (crossing == pairs_.end() && !(prints && parallel_ != 0)) return;
      launched_ |= bit(axis);
      AxisFacts& facts = facts_.axes[axis];
      facts.role = AxisRole::LaunchLoop;
      facts.reason +=
          crossing == pairs_.end()
              ? "; `printf` must keep the order of the steps"
              : fmt::format("; threads share elements of `{}`, through `{}`",
                            kernel_[crossing->write->array()].name, textOf(*crossing->other));
    }
  }

  /// A load loses no update, and marked axes say that it may see either value. A loop's sum of
  /// narrow floats counts as shared all the same, since that keeps it from drifting.
  bool leavesUpdatePlain(const Pair& pair) const {
    const DType part = partOf(kernel_[pair.write->array()].type);
    const auto isLoop = [](const Region* region) { return region->loop.has_value(); };
    const bool mayDrift =
        isFloat(part) && part != DType::Float64 &&
        std::ranges::count_if(pair.write->region->path(), isLoop) > std::ssize(kernel_.axes);
    return pair.other->is(StmtKind::Load) && allMarked() && !mayDrift;
  }

  /// Sets `flag` for each accumulation that items which differ along `axes` may both make.
  void findMeetings(AxisMask axes, bool SiteFacts::* flag) {
    const auto contends = [&](const Access* access) -> bool& {
      return facts_[access->stmt->site].*flag;
    };
    const auto isOpen = [&](const Access* access) {
      return access->isAccumulation() && !contends(access);
    };
    for (const Pair& pair : pairs_) {
      if (!isOpen(pair.write) && !isOpen(pair.other)) continue;
      if (leavesUpdatePlain(pair)) continue;
      if (ask(strict_, pair, launched_, axes) == Verdict::No) continue;
      for (const Access* side : {pair.write, pair.other}) {
        for (const Access* access : alike_.at(side)) contends(access) = access->isAccumulation();
      }
    }
  }

  SourceRange rangeOf(const Access& access) const { return kernel_[access.stmt->site].range; }
  std::string_view textOf(const Access& access) const { return file_.textOf(rangeOf(access)); }

  static const char* verbOf(const Access& access) {
    return access.is(StmtKind::Load) ? "reads" : access.is(StmtKind::Store) ? "writes" : "updates";
  }

  std::string describe(const Pair& pair) const {
    if (pair.write == pair.other) {
      return fmt::format("several items write the same element as `{}`", textOf(*pair.write));
    }
    return fmt::format("one item {} as `{}` the element that another {} as `{}`",
                       verbOf(*pair.other), textOf(*pair.other), verbOf(*pair.write),
                       textOf(*pair.write));
  }

  static bool isSameElement(const Pair& pair) { return pair.other->indices == pair.write->indices; }

  void reportRace(const Pair& pair) {
    std::size_t axis = kernel_.axes.size() - 1;
    while (axis > 0 && conflictAlong(pair, parallel_ & bit(axis)) == Verdict::No) --axis;
    if (isImplied_) {
      diagnostics_
          .error("race", rangeOf(*pair.other),
                 "at some sizes, this statement touches an element of `" +
                     kernel_[pair.write->array()].name + "` twice")
          .note(rangeOf(*pair.write), "it is written here")
          .hint(
              "two views may partly overlap, or a range may wrap onto itself; rule that out with "
              "`if`, or go through a local");
      return;
    }
    const std::string& name = kernel_.axes[axis].index.name();
    Diagnostic& error = diagnostics_.error(
        "race", rangeOf(*pair.other),
        fmt::format("items along `{}` run at the same time, but {}", name, describe(pair)));
    error.note(rangeOf(*pair.write), fmt::format("the other item {} it here", verbOf(*pair.write)));
    if (std::ranges::count(kernel_.modesOf(*pair.other->stmt).boundary, ir::Boundary::Wrap) != 0) {
      error.hint(
          "`@wrap` makes the two ends neighbours; if they clash only at an odd length, declare it "
          "as `2*h`");
    }
    error.hint("to combine the items' values use `+=`, or `atomicAdd` if you need the old value");
    if (pair.other->is(StmtKind::Load) && isSameElement(pair)) {
      error.hint(
          "other accumulations are `*=`, `&=`, `|=`, `^=`, and `a = f(a, x)` for `min`, `max`, "
          "`fmin`, `fmax` or a `@reduction`");
    } else if (pair.other->is(StmtKind::Load)) {
      error.hint("if that write would change nothing, skip its item with an `if` on the indices");
    }
    if (const ir::Array& array = kernel_[pair.write->array()]; array.space == ir::Space::Local)
      error.hint(
          fmt::format("if each item needs its own `{}`, declare it inside the nest", array.name));
    error.hint(fmt::format("to read the old contents of `{}`, write to a separate output",
                           kernel_[pair.write->array()].name));
    error.hint(
        fmt::format("to run the items in order, mark the axis `{}` as `serial`; a running sum or "
                    "another scan is still fast",
                    name));
  }

  void reportPossibleRace(const Pair& pair) {
    diagnostics_
        .warning("possible-race", rangeOf(*pair.other),
                 fmt::format("`{}` may read an element while another item writes it",
                             textOf(*pair.other)))
        .note(rangeOf(*pair.write), fmt::format("the other item {} it here", verbOf(*pair.write)))
        .hint(
            "write to a separate output, or mark every axis `parallel` or `serial` to say that "
            "this is meant");
  }

  void reportUndecided(const Pair& pair) {
    diagnostics_
        .warning("possible-race", rangeOf(*pair.other),
                 fmt::format("the accesses to `{}` are too many or too complex to check for races",
                             kernel_[pair.write->array()].name))
        .hint("simplify the indices and conditions, or write repeated statements as a loop");
  }

  bool isImplied_;
  const ir::Kernel& kernel_;
  const Accesses& accesses_;
  Overlap strict_;
  Overlap lenient_;
  const SourceFile& file_;
  Facts& facts_;
  Diagnostics& diagnostics_;
  std::vector<Pair> pairs_;
  /// For each access that is in `pairs_`, those that it stands for.
  std::unordered_map<const Access*, std::vector<const Access*>> alike_;
  std::set<ir::ArrayId> explained_;
  AxisMask parallel_;
  AxisMask serial_ = 0;
  AxisMask launched_ = 0;
};

}  // namespace

void assignAxes(Model& strict, Model& lenient, const SourceFile& file, Facts& facts,
                Diagnostics& diagnostics, bool isImplied) {
  Assigner(strict, lenient, file, facts, diagnostics, isImplied).run();
}

std::vector<int> serialAxesOf(Model& lenient, const SourceFile& file) {
  Facts facts;
  Diagnostics diagnostics;
  Assigner(lenient, lenient, file, facts, diagnostics, false).findSerialAxes();
  return facts.serialOrder;
}

bool areItemsIndependent(Model& strict, const SourceFile& file) {
  Facts facts;
  Diagnostics diagnostics;
  return Assigner(strict, strict, file, facts, diagnostics, false).areItemsIndependent();
}

}  // namespace ndk::safety
