#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/descriptor/descriptor.h"
#include "runtime/device/devices.h"
#include "runtime/device/layout.h"

namespace ndk::rt {

/// The functions of a variant, on one device.
struct LoadedCode {
  std::vector<const void*> functions;
  /// A captured graph launches one of them, and may outlive every kernel.
  mutable std::atomic<bool> isInGraph = false;
};

/// A step whose sizes are known.
struct Launch {
  const void* function = nullptr;  ///< From `Backend::load`.
  std::array<std::int64_t, 3> grid = {1, 1, 1};
  int threads = 1;
  bool parallel = false;  ///< Host: worth sharing among threads.
  std::span<std::uint64_t> words;
  int sharedBytes = 0;  ///< GPU: of dynamic shared memory.
};

/// A `Latch` in a device's memory, and the `Failure` that it points to, which the host can read.
struct LatchRef {
  void* latch = nullptr;
  Failure* failure = nullptr;

  bool failed() const {
    return failure && std::atomic_ref(failure->tag).load(std::memory_order_acquire) != 0;
  }
};

/// The host or one GPU. Each serves any number of threads, and is never destroyed. A GPU gets a new
/// one after its context has been reset.
class Backend {
 public:
  /// Makes the device current in this thread, as every function below but the first two needs.
  class Scope {
   public:
    explicit Scope(Backend& backend) : backend_(backend), entered_(backend.enter()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (entered_) backend_.leave();
    }
    Backend* operator->() const { return &backend_; }

   private:
    Backend& backend_;
    bool entered_;
  };

  virtual const DeviceInfo& info() const = 0;
  /// Whether someone has reset the GPU's context, so that this object is of no more use.
  virtual bool wasReset() const { return false; }

  /// `bytes` is a positive multiple of 16.
  virtual void* allocate(std::size_t bytes, Stream stream) = 0;
  virtual void release(void* memory, Stream stream) noexcept = 0;
  /// The same for memory that may be older than a capture on `stream`, or outlive it.
  virtual void* allocateArray(std::size_t bytes, Stream stream) { return allocate(bytes, stream); }
  virtual void releaseArray(void* memory, Stream stream) noexcept { release(memory, stream); }
  /// Memory that is kept from call to call, for work on a `stream` that is not capturing. Null if
  /// there is none to be had, as when `bytes` is large.
  virtual void* borrowTemporaries(std::size_t bytes, Stream stream) = 0;
  /// What has been queued on that stream may go on using it.
  virtual void returnTemporaries(void* memory) noexcept = 0;

  virtual void zero(void* memory, std::size_t bytes, Stream stream) = 0;
  /// Either side may be host memory; if so, the copy is done only after `wait`.
  virtual void copyBytes(void* to, const void* from, std::size_t bytes, Stream stream) = 0;
  /// Within the device.
  virtual void copyStrided(const StridedCopy& copy, Stream stream) = 0;

  /// Good for as long as `variant` is.
  virtual std::shared_ptr<const LoadedCode> load(const Variant& variant) = 0;
  /// May free code that nobody holds any more, unless `stream` is capturing.
  virtual void unloadUnused(Stream /*stream*/) {}
  /// Only the host heeds `stop`.
  virtual void launch(const Launch& launch, Stream stream, const StopFlag& stop) = 0;
  /// How many blocks of that launch the device can probably hold at once; at least 1.
  virtual std::int64_t residentBlocks(const Launch& launch) = 0;
  /// As `launch`, with all the blocks resident at once. Gives false, and launches nothing, if
  /// there are too many for that.
  virtual bool launchTogether(const Launch& blocks, Stream stream, const StopFlag& stop) {
    launch(blocks, stream, stop);
    return true;
  }

  /// A clear latch, for one call alone.
  virtual LatchRef borrowLatch() = 0;
  /// No kernel may still be using it.
  virtual void returnLatch(LatchRef latch) noexcept = 0;
  /// The latch of this thread's launches that nobody waits for. Null on the host, which has none.
  virtual void* deferredLatch() { return nullptr; }

  virtual bool isCapturing(Stream /*stream*/) { return false; }
  virtual bool isIdle(Stream /*stream*/) { return true; }
  virtual void wait(Stream /*stream*/) {}
  virtual void waitForAll() {}
  virtual void order(Stream /*earlier*/, Stream /*later*/) {}
  virtual double time(Stream stream, const std::function<void()>& enqueue) = 0;

 protected:
  ~Backend() = default;

 private:
  /// True if `leave` must undo it.
  virtual bool enter() { return false; }
  virtual void leave() noexcept {}
};

/// Opens the device at its first use.
Backend& backendOf(Device device);

namespace cpu {

/// Runs `Cpu`, `Interp` and `CudaSim` variants, through their entries. It takes no lock, so it
/// works in a forked child whatever the parent's threads were doing.
Backend& host();

}  // namespace cpu

namespace cuda {

/// Runs `Cuda` variants in the device's primary context, which other libraries share.
Backend& gpuAt(int index);

/// If the latch of `slot` has failed on some GPU, gives its record and clears it. That means a
/// wait, so it is put off while `stream` captures.
bool takeDeferredFailure(int slot, Stream stream, Failure& failure);

/// Opens none.
std::vector<Backend*> openGpus();

}  // namespace cuda

/// Reads one element of a GPU's memory, after what `stream` has queued.
Bits fetchScalar(const void* address, DType type, Device device, Stream stream);

constexpr std::size_t roundUp(std::size_t bytes, std::size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

}  // namespace ndk::rt
