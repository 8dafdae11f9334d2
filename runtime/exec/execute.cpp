#include "runtime/exec/execute.h"

#include <algorithm>
#include <cstdio>
#include <map>

#include "runtime/descriptor/message.h"
#include "runtime/exec/waiting.h"

namespace ndk::rt {
namespace {

void allocateResults(const Signature& signature, Plan& plan, Caller* caller) {
  for (std::size_t p = 0; p < plan.slots.size(); ++p) {
    Plan::Slot& slot = plan.slots[p];
    if (slot.kind != Plan::Slot::Kind::Result) continue;
    const std::string& name = signature.parameters[p].name;
    if (caller == nullptr) refuse(signature, "the output ", quoted(name), " must be passed");
    slot.address = caller->allocateOutput(static_cast<int>(p), slot.type,
                                          plan.binding.values[p].shape(), plan.placement.device);
    // jemalloc and mimalloc align no further than a small block's size, and no access is wider.
    const std::uintptr_t alignment = slot.bytes < 16 ? 8 : 16;
    if (slot.bytes > 0 &&
        (!slot.address || reinterpret_cast<std::uintptr_t>(slot.address) % alignment != 0)) {
      throw DeviceError(join(signature.name, ": the allocator gave no memory aligned to ",
                             alignment, " bytes for ", quoted(name)));
    }
  }
}

constinit const StopFlag kNeverSet = false;

/// One run of a plan's steps, with what it borrows for them.
class Execution {
 public:
  Execution(Plan& plan, const Call& call) : plan_(plan), call_(call), backend_(*plan.backend) {}
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  ~Execution() {
    waiting_.reset();
    if (borrowedArena_) backend_->returnTemporaries(arena_);
    if (own_.latch == nullptr) return;
    try {
      // A latch that the device might still write is not lent again.
      if (finished_ || backend_->isIdle(call_.stream)) backend_->returnLatch(own_);
    } catch (const DeviceError&) {
      // The device is lost.
    }
  }

  void run() {
    const Variant& variant = *plan_.loaded->variant;
    const bool onHost = !plan_.placement.device.is_cuda();
    const bool wantsWait =
        plan_.fetches || ((variant.canFail || variant.prints) && !call_.deferred);
    // The default stream is never captured, though another's capture can forbid waiting for it.
    const bool mayCapture = call_.stream != nullptr || wantsWait || plan_.arenaBytes > 0;
    const bool capturing = mayCapture && backend_->isCapturing(call_.stream);
    isCapturing_ = capturing;
    if (capturing && plan_.fetches && variant.steps[0].kind != StepKind::TestCapture) {
      throw DeviceError(
          "this call cannot be captured in a graph: it must wait for the GPU, since data decides "
          "a loop or a branch around a nest");
    }
    if (capturing) plan_.loaded->code->isInGraph = true;
    const bool waits = onHost || (wantsWait && !capturing);
    if (plan_.arenaBytes > 0) findArena(capturing);
    if (plan_.loaded->usesLatch) findLatch(waits && (onHost || variant.canFail));

    if (onHost && plan_.takesLong && call_.caller) stop_ = call_.caller->stopFlag();
    if (!onHost && !capturing && plan_.repeats && call_.caller) pacer_.emplace();
    if (pacer_ && waits) pacer_->expectWaits();

    waiting_.emplace(plan_.takesLong || (waits && !onHost) ? call_.caller : nullptr);
    prepareSlots();
    for (const Plan::PlannedStep& planned : plan_.steps) {
      planned.launch ? launch(*planned.step, *planned.launch) : perform(*planned.step);
    }
    if (!waits) return;
    if (!onHost) waiting_->await(*plan_.backend, call_.stream);
    finished_ = true;
    if (variant.prints) std::fflush(stdout);
    if (!own_.failed()) return;
    if (!call_.deferred) throw BoundsError(describeFailure(*own_.failure));
    deferFailure(describeFailure(*own_.failure));
  }

 private:
  /// A graph may be replayed on any stream, so it cannot use memory that is kept for this one.
  void findArena(bool capturing) {
    const Device device = plan_.placement.device;
    if (!capturing) arena_ = backend_->borrowTemporaries(plan_.arenaBytes, call_.stream);
    borrowedArena_ = arena_ != nullptr;
    if (!arena_ && call_.caller && device.is_cuda()) {
      arena_ = call_.caller->allocateTemporary(plan_.arenaBytes, device);
    }
    if (!arena_) {
      arena_ = buffer_.emplace(device, plan_.arenaBytes, call_.stream).data();
    }
  }

  /// A call that waits has a latch to itself, so that it gets its own failure and no other.
  void findLatch(bool alone) {
    if (alone) own_ = backend_->borrowLatch();
    latch_ = alone ? own_.latch : backend_->deferredLatch();
    if (!alone && plan_.loaded->variant->canFail) expectDeferredFailures();
  }

  void prepareSlots() {
    for (Plan::Slot& slot : plan_.slots) {
      if (slot.kind == Plan::Slot::Kind::Scratch) slot.address = inArena(slot.offset);
      if (slot.zeroed) backend_->zero(slot.address, slot.bytes, call_.stream);
    }
    for (Plan::Temporary& temporary : plan_.temporaries)
      temporary.address = inArena(temporary.offset);
  }

  void* inArena(std::size_t offset) const { return static_cast<char*>(arena_) + offset; }

  void* temporary(int index) {
    if (!plan_.temporaries[index].varies) return plan_.temporaries[index].address;
    const std::size_t needed = roomFor(plan_.sizes(plan_.loaded->variant->temporaries[index]));
    auto& [buffer, bytes] = varying_[index];
    if (needed > bytes) {
      // Doubling keeps a size that creeps up from allocating at every step.
      bytes = std::max(needed, 2 * bytes);
      buffer = Buffer(plan_.placement.device, bytes, call_.stream);
    }
    return buffer.data();
  }

  void*& addressOf(const Word& word) {
    return word.kind == Word::Kind::Array ? plan_.slots[word.index].address
                                          : plan_.temporaries[word.index].address;
  }

  /// Fills in the words that are no sizes.
  void completeWords(const Step& step, const Launch& launch) {
    const auto wordOf = [](const void* address) {
      return reinterpret_cast<std::uintptr_t>(address);
    };
    std::uint64_t* value = launch.words.data();
    for (const Word& word : step.words) {
      switch (word.kind) {
        case Word::Kind::Size: break;
        case Word::Kind::Array: *value = wordOf(plan_.slots[word.index].address); break;
        case Word::Kind::Temporary: *value = wordOf(temporary(word.index)); break;
        case Word::Kind::ScalarReal: *value = plan_.slots[word.index].bits.real; break;
        case Word::Kind::ScalarImag: *value = plan_.slots[word.index].bits.imag; break;
        case Word::Kind::Latch: *value = wordOf(latch_); break;
        case Word::Kind::Tag: *value = wordOf(plan_.loaded->sites); break;
      }
      ++value;
    }
  }

  const StopFlag& stopFlag() const { return stop_ ? *stop_ : kNeverSet; }

  void afterLaunch() {
    if (stopFlag()) {
      call_.caller->poll();
      throw Error("the call was interrupted");
    }
    if (pacer_) pacer_->countLaunch(*waiting_, *plan_.backend, call_.stream);
  }

  void launch(const Step& step, const Launch& launch) {
    if (own_.failed()) return;
    completeWords(step, launch);
    backend_->launch(launch, call_.stream, stopFlag());
    afterLaunch();
  }

  /// A GPU that is shared may hold fewer blocks than it says. One block always runs.
  void launchResident(const Step& step) {
    plan_.repeatedWords.resize(step.words.size());
    const auto first = planLaunch(plan_, step, plan_.repeatedWords);
    if (!first) return;
    for (std::int64_t blocks = backend_->residentBlocks(*first);; blocks /= 2) {
      set(step.variable + kResidentBlocks, blocks);
      Launch launch = planLaunch(plan_, step, plan_.repeatedWords).value_or(*first);
      launch.grid[0] = blocks;
      completeWords(step, launch);
      if (blocks > 1)
        backend_->zero(temporary(step.words[0].index), sizeof(ResidentState::arrivals),
                       call_.stream);
      if (backend_->launchTogether(launch, call_.stream, stopFlag())) return afterLaunch();
    }
  }

  /// A loop that may be long runs in slices, between which a watchdog is content, and the call
  /// can be interrupted.
  void runResident(const Step& step) {
    Slices slices(plan_.sizes(step.work));
    const bool isWhole =
        isCapturing_ || (step.count != kNoSize && plan_.sizes(step.count) <= slices.length());
    std::int64_t stoppedAt = 0;
    do {
      set(step.variable + kResidentIterations, isWhole ? INT64_MAX : slices.next());
      set(step.variable + kResidentResumeAt, stoppedAt);
      launchResident(step);
      if (isWhole) return;
      stoppedAt = fetch(&static_cast<ResidentState*>(temporary(step.words[0].index))->stoppedAt);
      waiting_->pollIfDue();
    } while (stoppedAt != 0 && !own_.failed());
  }

  void set(int variable, std::int64_t value) {
    std::vector<std::int64_t>& variables = plan_.binding.steps;
    if (std::ssize(variables) <= variable) variables.resize(variable + 1);
    variables[variable] = value;
    plan_.sizes.forgetSteps();
  }

  bool isLeaving() const { return exit_ || own_.failed(); }

  void repeat(const Step& loop) {
    const Wide count = plan_.sizes(loop.count);
    if (pacer_ && count >= Pacer::kQueueLength && count < maxOf(DType::Int64))
      pacer_->expectWaits();
    for (std::int64_t i = 0; i < count && !isLeaving(); ++i) {
      if (i > 0) waiting_->pollIfDue();
      set(loop.variable, i);
      for (const Step& step : loop.body) perform(step);
    }
    if (exit_ == loop.variable) exit_.reset();
  }

  std::int64_t fetch(const void* address) {
    std::int64_t value = 0;
    // A copy to the host would block, with no chance to poll.
    if (pacer_) waiting_->await(*plan_.backend, call_.stream);
    backend_->copyBytes(&value, address, sizeof value, call_.stream);
    backend_->wait(call_.stream);
    return value;
  }

  void perform(const Step& step) {
    if (isLeaving() || (step.when != kNoSize && plan_.sizes(step.when) == 0)) return;
    switch (step.kind) {
      case StepKind::Repeat: return repeat(step);
      case StepKind::Exit: exit_ = step.variable; return;
      case StepKind::Set:
        return set(step.variable, static_cast<std::int64_t>(plan_.sizes(step.count)));
      case StepKind::Fetch: return set(step.variable, fetch(temporary(step.words[0].index)));
      case StepKind::Resident: return runResident(step);
      case StepKind::TestCapture: return set(step.variable, isCapturing_ ? 1 : 0);
      case StepKind::Swap: return std::swap(addressOf(step.words[0]), addressOf(step.words[1]));
      case StepKind::Launch: break;
    }
    plan_.repeatedWords.resize(step.words.size());
    if (const auto planned = planLaunch(plan_, step, plan_.repeatedWords)) launch(step, *planned);
  }

  Plan& plan_;
  const Call& call_;
  Backend::Scope backend_;
  std::optional<Buffer> buffer_;
  void* arena_ = nullptr;
  bool borrowedArena_ = false;
  LatchRef own_;
  void* latch_ = nullptr;
  bool finished_ = false;
  bool isCapturing_ = false;
  std::optional<Waiting> waiting_;
  std::optional<Pacer> pacer_;
  const StopFlag* stop_ = nullptr;
  std::optional<int> exit_;  ///< The variable of the repeat that is being left.
  /// The memory and the size of each temporary that varies.
  std::map<int, std::pair<Buffer, std::size_t>> varying_;
};

}  // namespace

void execute(const Signature& signature, Plan& plan, const Call& call) {
  allocateResults(signature, plan, call.caller);
  Execution(plan, call).run();
}

}  // namespace ndk::rt
