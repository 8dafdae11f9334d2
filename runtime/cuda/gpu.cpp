#include <algorithm>
#include <mutex>
#include <optional>

#include "runtime/cuda/array_memory.h"
#include "runtime/cuda/copy_kernel.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/latches.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/modules.h"
#include "runtime/descriptor/message.h"
#include "runtime/device/backend.h"

namespace ndk::rt::cuda {
namespace {

void* asOption(std::uintptr_t value) { return reinterpret_cast<void*>(value); }

class Event {
 public:
  Event(const Driver& driver, unsigned flags) : driver_(driver) {
    driver.check(driver.eventCreate(&handle_, flags), "create an event");
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { driver_.eventDestroy(handle_); }

  void record(Stream stream) const {
    driver_.check(driver_.eventRecord(handle_, stream), "record an event");
  }
  Handle handle() const { return handle_; }

 private:
  const Driver& driver_;
  Handle handle_ = nullptr;
};

class Gpu final : public Backend {
 public:
  Gpu(const Driver& driver, int index) : driver_(driver), index_(index), latches_(driver) {
    const OutsideCapture outside(driver);
    int device = 0;
    driver.check(driver.deviceGet(&device, index), "open the GPU");
    const auto attribute = [&](int which) {
      int value = 0;
      driver.check(driver.deviceGetAttribute(&value, which, device), "query the GPU");
      return value;
    };
    char name[256] = {};
    driver.check(driver.deviceGetName(name, sizeof name - 1, device), "query the GPU");
    info_ = {name, driver.architectureOf(index), attribute(kMultiprocessorCount)};
    launchesTogether_ = attribute(kLaunchesTogether) != 0;
    // Never released: the last release would reset it under every library in the process.
    driver.check(driver.primaryCtxRetain(&context_, device), "open the GPU");
    const Scope scope(*this);
    driver.check(driver.ctxGetId(context_, &contextId_), "open the GPU");
    arrays_.emplace(driver, memory_.emplace(driver, device));
  }

  bool wasReset() const override {
    if (isForkedChild()) return false;
    unsigned long long id = contextId_;
    const int status = driver_.ctxGetId(context_, &id);
    return status == kContextDestroyed || status == kInvalidContext || id != contextId_;
  }

  /// A reset spares pools.
  void releaseIdleMemory() { memory_->trim(); }
  Latches& latches() { return latches_; }
  const DeviceInfo& info() const override { return info_; }

  void* allocate(std::size_t bytes, Stream stream) override {
    return memory_->allocate(bytes, stream);
  }
  void release(void* memory, Stream stream) noexcept override { memory_->release(memory, stream); }
  void* allocateArray(std::size_t bytes, Stream stream) override {
    return arrays_->allocate(bytes, stream);
  }
  void releaseArray(void* memory, Stream stream) noexcept override {
    arrays_->release(memory, stream);
  }
  void* borrowTemporaries(std::size_t bytes, Stream stream) override {
    return memory_->borrowTemporaries(bytes, stream);
  }
  void returnTemporaries(void* memory) noexcept override { memory_->returnTemporaries(memory); }
  LatchRef borrowLatch() override { return latches_.borrow(); }
  void returnLatch(LatchRef latch) noexcept override { latches_.giveBack(latch); }
  void* deferredLatch() override { return latches_.deferred(ownFailureSlot()); }

  void zero(void* memory, std::size_t bytes, Stream stream) override {
    driver_.check(driver_.memsetD8Async(memory, 0, bytes, stream), "clear GPU memory");
  }

  void copyBytes(void* to, const void* from, std::size_t bytes, Stream stream) override {
    driver_.check(driver_.memcpyAsync(to, from, bytes, stream), "copy GPU memory");
  }

  void copyStrided(const StridedCopy& copy, Stream stream) override {
    // An element that is too wide or misaligned for one move becomes a dim of its own.
    const auto bits = reinterpret_cast<std::intptr_t>(copy.to) |
                      reinterpret_cast<std::intptr_t>(copy.from) | copy.elementSize | 8;
    const std::int64_t unit = bits & -bits;
    const std::int64_t parts = copy.elementSize / unit;
    CopyArguments arguments{copy.to, copy.from, copy.count * parts, 0, unit, {}};
    if (parts > 1) arguments.dims[arguments.rank++] = {parts, unit, unit};
    for (int d = 0; d < copy.rank; ++d) {
      arguments.dims[arguments.rank++] = {copy.extents[d], copy.toStrides[d], copy.fromStrides[d]};
    }
    constexpr int kThreads = 256;
    const auto blocks = static_cast<unsigned>(
        std::min<std::int64_t>((arguments.count + kThreads - 1) / kThreads, 1 << 20));
    void* parameters[] = {&arguments};
    driver_.check(driver_.launchKernel(copyKernel(), blocks, 1, 1, kThreads, 1, 1, 0, stream,
                                       parameters, nullptr),
                  "copy GPU memory");
  }

  std::shared_ptr<const LoadedCode> load(const Variant& variant) override {
    if (variant.functions.empty()) return std::make_shared<LoadedCode>();
    auto code = modules_.load(variant.code, variant.functions);
    allowSharedMemory(variant.steps, variant.sizes, *code);
    return code;
  }

  void unloadUnused(Stream stream) override {
    if (!isCapturing(stream)) modules_.unloadUnused();
  }

  void launch(const Launch& launch, Stream stream, const StopFlag&) override {
    // Every parameter is 64 bits, so the words are laid out as the driver wants them.
    std::size_t bytes = launch.words.size_bytes();
    void* buffer[] = {asOption(kLaunchBuffer), launch.words.data(), asOption(kLaunchBufferSize),
                      &bytes, nullptr};
    const auto [x, y, z] = launch.grid;
    driver_.check(
        driver_.launchKernel(const_cast<void*>(launch.function), x, y, z, launch.threads, 1, 1,
                             launch.sharedBytes, stream, nullptr, bytes > 0 ? buffer : nullptr),
        "launch the kernel");
  }

  std::int64_t residentBlocks(const Launch& launch) override {
    if (!launchesTogether_) return 1;
    if (launch.grid[0] <= info_.processors) return launch.grid[0];
    int each = 0;
    driver_.check(driver_.blocksPerMultiprocessor(&each, const_cast<void*>(launch.function),
                                                  launch.threads, 0),
                  "query the kernel");
    return std::clamp<std::int64_t>(std::int64_t{each} * info_.processors, 1, launch.grid[0]);
  }

  bool launchTogether(const Launch& blocks, Stream stream, const StopFlag& stop) override {
    if (blocks.grid[0] == 1) return Backend::launchTogether(blocks, stream, stop);
    std::vector<void*> parameters;
    for (std::uint64_t& word : blocks.words) parameters.push_back(&word);
    const int status =
        driver_.launchCooperativeKernel(const_cast<void*>(blocks.function), blocks.grid[0], 1, 1,
                                        blocks.threads, 1, 1, 0, stream, parameters.data());
    if (status != kTooManyBlocks) driver_.check(status, "launch the kernel");
    return status != kTooManyBlocks;
  }

  bool isCapturing(Stream stream) override {
    int state = 0;
    const int status = driver_.streamIsCapturing(stream, &state);
    if (status == kCaptureImplicit) return true;
    driver_.check(status, "use the stream");
    return state != 0;
  }

  bool isIdle(Stream stream) override {
    const OutsideCapture outside(driver_);
    const int status = driver_.streamQuery(stream);
    if (status != kNotReady) driver_.check(status, "finish the work on the GPU");
    return status != kNotReady;
  }

  void wait(Stream stream) override {
    const OutsideCapture outside(driver_);
    driver_.check(driver_.streamSynchronize(stream), "finish the work on the GPU");
  }

  void waitForAll() override {
    arrays_->releaseAfter(
        [&] { driver_.check(driver_.ctxSynchronize(), "finish the work on the GPU"); });
  }

  void order(Stream earlier, Stream later) override {
    const Event event(driver_, kEventWithoutTiming);
    event.record(earlier);
    driver_.check(driver_.streamWaitEvent(later, event.handle(), 0), "order two streams");
  }

  double time(Stream stream, const std::function<void()>& enqueue) override {
    const Event start(driver_, 0);
    const Event stop(driver_, 0);
    start.record(stream);
    enqueue();
    stop.record(stream);
    driver_.check(driver_.eventSynchronize(stop.handle()), "finish the work on the GPU");
    float milliseconds = 0;
    driver_.check(driver_.eventElapsedTime(&milliseconds, start.handle(), stop.handle()),
                  "read the GPU's clock");
    return milliseconds / 1e3;
  }

 private:
  bool enter() override {
    if (isForkedChild()) driver();  // Throws, with advice.
    Handle current = nullptr;
    driver_.check(driver_.ctxGetCurrent(&current), "use the GPU");
    if (current == context_) return false;
    // Other libraries take a thread without a context to be on GPU 0, so that one can stay.
    const bool stays = current == nullptr && index_ == 0;
    driver_.check(stays ? driver_.ctxSetCurrent(context_) : driver_.ctxPushCurrent(context_),
                  "use the GPU");
    return !stays;
  }

  void leave() noexcept override {
    Handle popped = nullptr;
    driver_.ctxPopCurrent(&popped);
  }

  /// A function gets more than 48 KB only if that is asked for beforehand.
  void allowSharedMemory(const std::vector<Step>& steps, const Sizes& sizes,
                         const LoadedCode& code) {
    for (const Step& step : steps) {
      allowSharedMemory(step.body, sizes, code);
      if (step.kind != StepKind::Launch || step.count == kNoSize) continue;
      driver_.check(
          driver_.funcSetAttribute(const_cast<void*>(code.functions[step.function]),
                                   kMostDynamicShared, static_cast<int>(sizes[step.count].a)),
          "give the kernel its shared memory");
    }
  }

  /// It is never unloaded.
  Handle copyKernel() {
    if (copyKernel_.load() == nullptr) {
      const std::string name = kCopyKernelName;
      const auto code = modules_.load(kCopyKernel, {&name, 1});
      code->isInGraph = true;
      copyKernel_ = const_cast<Handle>(code->functions[0]);
    }
    return copyKernel_;
  }

  const Driver& driver_;
  int index_;
  Handle context_ = nullptr;
  unsigned long long contextId_ = 0;
  DeviceInfo info_;
  bool launchesTogether_ = false;
  std::optional<Memory> memory_;
  std::optional<ArrayMemory> arrays_;
  Latches latches_;
  Modules modules_{driver_, info_};
  std::atomic<Handle> copyKernel_ = nullptr;
};

constexpr int kMostGpus = 128;
std::array<std::atomic<Gpu*>, kMostGpus> gpus;
std::atomic<int> openBelow = 0;  ///< No GPU from this index on is open.
std::mutex openingMutex;

Gpu& openGpu(int index) {
  const Driver& opened = driver();
  const int count = std::min(opened.deviceCount, kMostGpus);
  if (index < 0 || index >= count) {
    throw DeviceError(join("there is no cuda:", index, "; this machine has ", count,
                           count == 1 ? " GPU" : " GPUs"));
  }
  Gpu* gpu = gpus[index].load(std::memory_order_acquire);
  if (gpu != nullptr && !gpu->wasReset()) return *gpu;
  const std::lock_guard lock(openingMutex);
  if (gpus[index].load() == gpu) {
    gpus[index] = new Gpu(opened, index);
    if (gpu != nullptr) gpu->releaseIdleMemory();
  }
  openBelow = std::max(openBelow.load(), index + 1);
  return *gpus[index];
}

std::span<std::atomic<Gpu*>> usableGpus() {
  return std::span(gpus).first(isForkedChild() ? 0 : openBelow.load(std::memory_order_relaxed));
}

}  // namespace

Backend& gpuAt(int index) { return openGpu(index); }

bool takeDeferredFailure(int slot, Stream stream, Failure& failure) {
  for (Gpu* gpu : usableGpus()) {
    if (gpu == nullptr || !gpu->latches().hasDeferred(slot) || gpu->wasReset()) continue;
    if (!gpu->latches().deferredHasFailed(slot)) continue;
    const Backend::Scope scope(*gpu);
    if (!gpu->isCapturing(stream) && gpu->latches().takeDeferredFailure(slot, failure)) return true;
  }
  return false;
}

std::vector<Backend*> openGpus() {
  std::vector<Backend*> open;
  for (Gpu* gpu : usableGpus()) {
    if (gpu != nullptr && !gpu->wasReset()) open.push_back(gpu);
  }
  return open;
}

}  // namespace ndk::rt::cuda
