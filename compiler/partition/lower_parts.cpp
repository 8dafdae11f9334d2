#include "compiler/partition/lower_parts.h"

#include <fmt/format.h>

#include <limits>
#include <map>
#include <utility>

#include "compiler/partition/append_part.h"
#include "compiler/partition/host_state.h"
#include "compiler/partition/part_kernel.h"
#include "compiler/partition/slots.h"
#include "compiler/variant/device_scalars.h"
#include "compiler/variant/host_variables.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr int kMostBytesForAllLaunches = 32 << 20;
constexpr int kMostUnsharedBytes = 1 << 17;

/// The first site in `code` that has a place in the source.
SiteId placeOf(const Kernel& kernel, const Block& code, bool loopsOnly) {
  SiteId found = SiteId::None;
  anyStmt(code, [&](const Stmt& stmt) {
    const bool counts = stmt.site != SiteId::None && kernel[stmt.site].range.end != 0 &&
                        (stmt.isLoop() || !loopsOnly);
    if (counts) found = stmt.site;
    return counts;
  });
  return found;
}

class Lowerer {
 public:
  Lowerer(Workspace& work, const Partition& partition, VariableRanges& ranges,
          const NestLowering& lower)
      : work_(work),
        kernel_(partition.kernel),
        lower_(lower),
        host_(work, ranges),
        part_(work, partition) {}

  std::vector<Function> run() {
    forEachStmt(kernel_.body, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::Swap) swapped_.insert({stmt.array, stmt.otherArray});
    });
    for (std::size_t k = 0; k < kernel_.arrays.size(); ++k) {
      const Array& array = kernel_.arrays[k];
      if (array.initial || array.copyOf != ArrayId::None)
        fills_[static_cast<ArrayId>(k)] = {array.initial, array.copyOf, work_.facts.overwritten[k]};
    }
    work_.variant.steps = stepsOf(kernel_.body);
    work_.temporaries.clear();
    for (const Expr bytes : slots_.bytes()) work_.temporaries.emplace_back(ArrayId::None, bytes);
    return std::move(functions_);
  }

 private:
  Steps stepsOf(const Block& block) {
    Steps out;
    std::multimap<const Stmt*, ArrayId> lastUses;
    for (const Stmt& stmt : block) {
      add(stmt, out);
      if (stmt.kind == StmtKind::Allocate && !swapped_.contains(stmt.array)) {
        const auto last = std::find_if(block.rbegin(), block.rend(),
                                       [&](const Stmt& user) { return touches(user, stmt.array); });
        lastUses.emplace(&*last, stmt.array);
      }
      for (auto [use, end] = lastUses.equal_range(&stmt); use != end; ++use) {
        fills_.erase(use->second);
        slots_.release(slotOf(use->second));
      }
    }
    flushFills(out);
    return out;
  }

  void add(const Stmt& stmt, Steps& out) {
    switch (stmt.kind) {
      case StmtKind::Part: return addPart(stmt, out);
      case StmtKind::Allocate: return allocate(stmt);
      case StmtKind::Let: return out.push_back(host_.set(stmt.results[0], stmt.operands[0]));
      case StmtKind::Assign: return out.push_back(host_.set(stmt.target, stmt.operands[0]));
      default: flushFills(out); return addControl(stmt, out);
    }
  }

  void addControl(const Stmt& stmt, Steps& out) {
    const auto addRepeat = [&](rt::Step step, const Block& body) {
      if (stmt.kind == StmtKind::Scope) scopes_[stmt.label] = step.variable;
      loops_ += stmt.isLoop() ? 1 : 0;
      step.body = stepsOf(body);
      loops_ -= stmt.isLoop() ? 1 : 0;
      if (!step.body.empty() || stmt.kind == StmtKind::Loop) out.push_back(std::move(step));
    };
    const auto word = [&](ArrayId array) {
      return rt::Word{rt::Word::Kind::Temporary, slotOf(array)};
    };
    switch (stmt.kind) {
      case StmtKind::For: return addRepeat(host_.repeatFor(stmt, out), stmt.body);
      case StmtKind::Loop:
        return addRepeat(host_.repeat(work_.integer(std::numeric_limits<std::int64_t>::max())),
                         stmt.body);
      case StmtKind::Scope: return addRepeat(host_.repeat(work_.integer(1)), stmt.body);
      case StmtKind::Exit:
        return out.push_back({.kind = rt::StepKind::Exit, .variable = scopes_.at(stmt.label)});
      case StmtKind::Swap:
        return out.push_back(
            {.kind = rt::StepKind::Swap, .words = {word(stmt.array), word(stmt.otherArray)}});
      case StmtKind::Load:
        if (work_.isGpu()) work_.remark({Remark::Waits, lastPlace_});
        return out.push_back({.kind = rt::StepKind::Fetch,
                              .words = {word(stmt.array)},
                              .variable = host_.numberOf(stmt.results[0])});
      default: break;
    }
    // The first branch may change what the condition reads.
    const Expr holds = work_.context.variable("holds", Type::Bool), outer = mayRun_;
    out.push_back(host_.set(holds, stmt.operands[0]));
    const Expr fixed = host_.sizeOf(stmt.operands[0]);
    for (const bool side : {true, false}) {
      if (!usesHostVariable(fixed)) mayRun_ = outer & (side ? ne(fixed, 0) : eq(fixed, 0));
      addRepeat(host_.repeat(host_.sizeOf(side ? holds : ~holds)),
                side ? stmt.body : stmt.otherwise);
    }
    mayRun_ = outer;
  }

  /// A branch that the call's sizes rule out takes no memory. So that a loop can stay on a GPU, a
  /// small buffer whose size changes gets the most that it needs; and a smaller one shares its slot
  /// with none, which would cost barriers.
  int acquire(Expr bytes) {
    const Expr most = rangeOverLaunches(*work_.request.hostVariables, bytes).most;
    if (most && most != bytes && work_.isGpu() &&
        work_.assume.require(le(most, kMostBytesForAllLaunches)))
      bytes = max(most, 0);
    if (loops_ > 0 && work_.isGpu() && work_.assume.prefer(le(bytes, kMostUnsharedBytes)))
      return slots_.dedicate(bytes.integer() ? bytes : select(mayRun_, bytes, work_.integer(0)));
    return slots_.acquire(select(mayRun_, bytes, work_.integer(0)));
  }

  int slotOf(ArrayId buffer) {
    const auto [entry, isNew] = slotsOfBuffers_.try_emplace(buffer);
    if (isNew) entry->second = slots_.dedicate(bytesOf(work_.context, kernel_[buffer]));
    return entry->second;
  }

  void allocate(const Stmt& stmt) {
    const Array& array = kernel_[stmt.array];
    if (!swapped_.contains(stmt.array))
      slotsOfBuffers_[stmt.array] = acquire(bytesOf(work_.context, array));
    const int slot = slotOf(stmt.array);
    if (!array.shape.empty()) work_.remark({Remark::InBuffer, stmt.site, array.name, slot + 1});
    if (stmt.isZeroed)
      fills_[stmt.array] = {work_.context.integer(0, array.type), ArrayId::None,
                            work_.facts.overwritten[static_cast<std::size_t>(stmt.array)]};
  }

  /// Scalar code that only starts some sums becomes the initial values of the next part.
  bool deferAsFills(const Stmt& part) {
    const auto isFill = [&](const Stmt& stmt) {
      const auto copiesIt = [&](const auto& fill) { return fill.second.copyOf == stmt.array; };
      return stmt.kind == StmtKind::Store && stmt.indices.empty() &&
             stmt.operands[0].isLaunchInvariant() && std::ranges::none_of(fills_, copiesIt);
    };
    if (!std::ranges::all_of(part.body, isFill)) return false;
    for (const Stmt& store : part.body) fills_[store.array] = {store.operands[0]};
    return true;
  }

  void flushFills(Steps& out) {
    std::erase_if(fills_, [&](const auto& fill) {
      return fill.second.overwritten && work_.assume.require(fill.second.overwritten);
    });
    if (!fills_.empty()) lowerPart(makeScalarPart({}), out);
  }

  void addPart(Stmt part, Steps& out) {
    if (deferAsFills(part)) return;
    substitute(part.body, host_.values());
    if (part.isTimeLoop) {
      flushFills(out);
      for (Expr& bound : part.body.back().operands) bound = host_.exactly(bound, out);
    }
    forEachLaunchAxis(work_, kernel_, part, [&](Stmt& axis) {
      for (Expr& bound : axis.operands) {
        if (host_.sizeOf(bound)) bound = host_.exactly(bound, out);
      }
    });
    if (!part.isTimeLoop) settleInnerBounds(part, out);
    lowerPart(part, out);
  }

  /// With the host's variables in it, a loop's bound has become a size, which a plan may evaluate.
  void settleInnerBounds(Stmt& part, Steps& out) {
    forEachStmt(part.body, [&](Stmt& loop) {
      if (loop.kind != StmtKind::For) return;
      for (Expr& bound : loop.operands) {
        if (usesHostVariable(bound) && !needsFetch(work_.request, bound) && host_.sizeOf(bound))
          bound = host_.exactly(bound, out);
      }
    });
  }

  void lowerPart(const Stmt& part, Steps& out) {
    part_.assign(part, std::exchange(fills_, {}));
    Request request = work_.request.with(part_.kernel, part_.facts);
    request.symbolPrefix += fmt::format("_{}", parts_++);
    request.isTimeLoop = part.isTimeLoop;
    request.isRepeated = loops_ > 0;
    Workspace own(request);
    std::ranges::move(lower_(own), std::back_inserter(functions_));
    work_.assume.adopt(own.assume);
    addRemarks(part, std::move(own.remarks));

    std::map<int, int> borrowed;
    const auto slotFor = [&](int temporary) {
      const auto [array, bytes] = own.temporaries[static_cast<std::size_t>(temporary)];
      if (static_cast<std::size_t>(array) < kernel_.arrays.size()) return slotOf(array);
      if (!borrowed.contains(temporary)) borrowed[temporary] = acquire(bytes);
      return borrowed[temporary];
    };
    std::ranges::move(appendPart(work_.variant, std::move(own.variant), slotFor),
                      std::back_inserter(out));
    for (const auto& [temporary, slot] : borrowed) slots_.release(slot);
  }

  /// What is said of a part as a whole goes with its first line.
  void addRemarks(const Stmt& part, std::vector<Remark> remarks) {
    const SiteId place = placeOf(kernel_, part.body, !isScalarPart(part));
    if (place == SiteId::None) return;
    lastPlace_ = place;
    work_.remark(
        {isScalarPart(part) ? Remark::ScalarPart : Remark::NestPart, place, "", ++stages_});
    for (Remark& remark : remarks) {
      // The loops and axes of a tile are not the user's.
      if (part.isTimeLoop && remark.kind != Remark::TimeTiles && remark.kind != Remark::Grid)
        continue;
      if (remark.site == SiteId::None && (isNestPart(part) || hasLoop(part.body)))
        remark.site = place;
      if (remark.site != SiteId::None && kernel_[remark.site].range.end != 0)
        work_.remark(std::move(remark));
    }
  }

  Workspace& work_;
  const Kernel& kernel_;
  const NestLowering& lower_;
  HostState host_;
  PartKernel part_;
  Slots slots_;
  std::map<ArrayId, int> slotsOfBuffers_;
  std::set<ArrayId> swapped_;  ///< Their addresses change hands, so they share with nothing.
  std::map<int, int> scopes_;  ///< The variable of the repeat for each label.
  Fills fills_;                ///< Those that the next part is to make.
  std::vector<Function> functions_;
  Expr mayRun_ = work_.context.boolean(true);
  int loops_ = 0;  ///< Around the present statement.
  int parts_ = 0;
  int stages_ = 0;
  SiteId lastPlace_ = SiteId::None;
};

}  // namespace

std::vector<Function> lowerParts(Workspace& work, const Partition& partition,
                                 VariableRanges& ranges, const NestLowering& lower) {
  return Lowerer(work, partition, ranges, lower).run();
}

}  // namespace ndk::middle
