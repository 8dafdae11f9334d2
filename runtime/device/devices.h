#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "runtime/support/array_ref.h"

/// Devices and their memory. Whatever fails here throws `DeviceError`. The CUDA driver is opened by
/// the first function that needs a GPU.
namespace ndk::rt {

struct DeviceInfo {
  std::string name;
  int architecture = 0;  ///< 90 for sm_90; 0 for the host.
  int processors = 1;    ///< Multiprocessors, or the threads that kernels use.
};

/// For a GPU that cannot be used, the error says why.
const DeviceInfo& infoOf(Device device);

/// Empty if there is a usable GPU.
std::string whyNoGpu();

/// The GPU whose context is current in this thread, or else the first. Neither counts if it is too
/// old.
Device currentGpu();

/// The GPU that owns device or managed memory.
Device gpuOf(const void* address);

class Backend;

/// Uninitialised memory, aligned to 16 bytes and a multiple of that long. On a GPU it comes from a
/// pool and goes back in the order of `stream`, which must outlive it.
class Buffer {
 public:
  /// A temporary is made and dropped within one call, so that a graph can do both at each run.
  enum class Kind : std::uint8_t { Temporary, Array };

  Buffer() = default;
  Buffer(Device device, std::size_t bytes, Stream stream = nullptr, Kind kind = Kind::Temporary);
  Buffer(Buffer&& other) noexcept;
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  void* data() const { return data_; }
  Device device() const { return device_; }
  /// A stream that is ordered with the buffer's own, and that the calling thread can name.
  Stream stream() const;

 private:
  void* data_ = nullptr;
  Device device_;
  Stream stream_ = nullptr;
  Kind kind_ = Kind::Temporary;
  int thread_ = 0;  ///< Whose default stream `stream_` is, if it is a per-thread one.
  Backend* backend_ = nullptr;
};

/// Copies between arrays of one type and shape that do not overlap, with any strides, on any
/// devices. It is done with host memory when it returns; within a GPU it is only queued.
void copyArray(const ArrayRef& to, const ArrayRef& from, Stream stream = nullptr);

/// The same for plain bytes.
void copyBytes(void* to, Device toDevice, const void* from, Device fromDevice, std::size_t bytes,
               Stream stream = nullptr);

void zeroBytes(void* to, Device device, std::size_t bytes, Stream stream = nullptr);

/// Whether `stream` is capturing a graph, or cannot be used because another is.
bool isCapturing(Device device, Stream stream);

/// Blocks until `stream` has done all that was queued.
void waitForStream(Device device, Stream stream);

/// Makes what is queued on `later` from now on wait for what has been queued on `earlier`.
void orderStreams(Device device, Stream earlier, Stream later);

/// Throws the `BoundsError` of a deferred call that is known to have failed, without waiting for
/// those that still run.
void throwDeferredFailure(Stream stream = nullptr);

/// The seconds that the work which `enqueue` puts on `stream` takes, by the device's own clock.
double timeOnDevice(Device device, Stream stream, const std::function<void()>& enqueue);

/// Runs `work(begin, end)` over pieces of `[0, count)` on the threads that CPU kernels use.
void parallelFor(std::int64_t count, const std::function<void(std::int64_t, std::int64_t)>& work);

}  // namespace ndk::rt
