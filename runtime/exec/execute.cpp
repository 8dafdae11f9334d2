#include "runtime/exec/execute.h"

#include <cstdio>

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
    if (slot.bytes > 0 &&
        (!slot.address || reinterpret_cast<std::uintptr_t>(slot.address) % 16 != 0)) {
      throw DeviceError(join(
          signature.name, ": the allocator gave no memory aligned to 16 bytes for ", quoted(name)));
    }
  }
}

/// One run of a plan's steps, with what it borrows for them.
class Execution {
 public:
  Execution(Plan& plan, const Call& call) : plan_(plan), call_(call), backend_(*plan.backend) {}
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  ~Execution() {
    if (borrowedArena_) backend_->returnTemporaries(arena_);
    if (own_.latch == nullptr) return;
    try {
      if (!finished_) backend_->wait(call_.stream);
      backend_->returnLatch(own_);
    } catch (const DeviceError&) {
      // The device is lost, and a latch that it might still write is not lent again.
    }
  }

  void run() {
    const Variant& variant = *plan_.loaded->variant;
    const bool onHost = !plan_.placement.device.is_cuda();
    const bool wantsWait = (variant.canFail || variant.prints) && !call_.deferred;
    // The default stream is never captured, though another's capture can forbid waiting for it.
    const bool mayCapture = call_.stream != nullptr || wantsWait || plan_.arenaBytes > 0;
    const bool capturing = mayCapture && backend_->isCapturing(call_.stream);
    if (capturing) plan_.loaded->code->isInGraph = true;
    const bool waits = onHost || (wantsWait && !capturing);
    if (plan_.arenaBytes > 0) findArena(capturing);
    if (plan_.loaded->usesLatch) findLatch(waits && (onHost || variant.canFail));

    const Waiting waiting(plan_.takesLong || (waits && !onHost) ? call_.caller : nullptr);
    prepareSlots();
    for (const Plan::PlannedStep& planned : plan_.steps) {
      if (planned.step->kind == StepKind::Launch) {
        launch(*planned.step, planned.launch);
      } else {
        repeat(*planned.step);
      }
    }
    if (!waits) return;
    backend_->wait(call_.stream);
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
  }

  void* inArena(std::size_t offset) const { return static_cast<char*>(arena_) + offset; }

  void launch(const Step& step, const Launch& launch) {
    if (own_.failed()) return;
    const auto wordOf = [](const void* address) {
      return reinterpret_cast<std::uintptr_t>(address);
    };
    std::uint64_t* value = launch.words.data();
    for (const Word& word : step.words) {
      switch (word.kind) {
        case Word::Kind::Size: break;
        case Word::Kind::Array: *value = wordOf(plan_.slots[word.index].address); break;
        case Word::Kind::Temporary: *value = wordOf(inArena(plan_.temporaries[word.index])); break;
        case Word::Kind::ScalarReal: *value = plan_.slots[word.index].bits.real; break;
        case Word::Kind::ScalarImag: *value = plan_.slots[word.index].bits.imag; break;
        case Word::Kind::Latch: *value = wordOf(latch_); break;
        case Word::Kind::Tag: *value = wordOf(plan_.loaded->sites); break;
      }
      ++value;
    }
    backend_->launch(launch, call_.stream);
  }

  void repeat(const Step& loop) {
    std::vector<std::int64_t>& counters = plan_.binding.steps;
    const std::size_t depth = depth_++;
    const Wide count = plan_.sizes(loop.count);
    for (std::int64_t i = 0; i < count && !own_.failed(); ++i) {
      counters.resize(depth + 1);
      counters[depth] = i;
      plan_.sizes.forgetSteps();
      for (const Step& step : loop.body) runRepeated(step);
    }
    --depth_;
  }

  void runRepeated(const Step& step) {
    if (step.kind == StepKind::Repeat) {
      if (step.when == kNoSize || plan_.sizes(step.when) != 0) repeat(step);
      return;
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
  std::size_t depth_ = 0;  ///< Of the repeats that are running.
};

}  // namespace

void execute(const Signature& signature, Plan& plan, const Call& call) {
  allocateResults(signature, plan, call.caller);
  Execution(plan, call).run();
}

}  // namespace ndk::rt
