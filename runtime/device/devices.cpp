#include "runtime/device/devices.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "runtime/descriptor/message.h"
#include "runtime/device/backend.h"
#include "runtime/device/failure.h"

namespace ndk::rt {
namespace {

/// An array on `device` with the type and shape of `like`, in memory of its own.
struct PackedArray {
  PackedArray(const ArrayRef& like, const Dims& strides, Device device, Stream stream)
      : buffer(device, static_cast<std::size_t>(countOf(shapeOf(like))) * sizeOf(like.type),
               stream),
        array{buffer.data(), like.type, false,      false,
              like.rank,     device,    like.shape, strides.data()} {}

  Buffer buffer;
  ArrayRef array;
};

bool hasStrides(const ArrayRef& array, const Dims& strides) {
  ArrayRef other = array;
  other.strides = strides.data();
  return describeCopy(other, array).isOneBlock();
}

/// Only one block of bytes crosses between devices, in the order of the side that is a GPU.
void copyAcross(const ArrayRef& to, const ArrayRef& from, Stream stream) {
  const Dims strides = packedStrides(to.device.is_cuda() ? to : from);
  const bool packs = !hasStrides(from, strides);
  const PackedArray packed(from, strides, packs ? from.device : to.device, stream);
  copyArray(packed.array, from, stream);
  if (packs && !hasStrides(to, strides)) {
    copyAcross(to, packed.array, stream);
  } else {
    copyArray(to, packed.array, stream);
  }
}

/// A stream belongs to one GPU, so work between two goes on their default streams, with both idle.
template <class Work>
void betweenGpus(Device a, Device b, Work work) {
  for (const Device device : {a, b}) Backend::Scope(backendOf(device))->waitForAll();
  work();
  for (const Device device : {a, b}) waitForStream(device, nullptr);
}

bool areTwoGpus(Device a, Device b) { return a != b && a.is_cuda() && b.is_cuda(); }

}  // namespace

Backend& backendOf(Device device) {
  return device.is_cuda() ? cuda::gpuAt(device.index()) : cpu::host();
}

const DeviceInfo& infoOf(Device device) { return backendOf(device).info(); }

Buffer::Buffer(Device device, std::size_t bytes, Stream stream, Kind kind)
    : device_(device), stream_(stream), kind_(kind) {
  constexpr std::uintptr_t kPerThreadStream = 2;
  if (bytes >= kSizeLimit) throw DeviceError(join("cannot allocate ", bytes, " bytes on ", device));
  if (reinterpret_cast<std::uintptr_t>(stream) == kPerThreadStream) thread_ = gettid();
  const std::size_t padded = roundUp(std::max<std::size_t>(bytes, 1), 16);
  Backend& owner = backendOf(device);
  const Backend::Scope backend(owner);
  backend_ = &owner;
  data_ = kind == Kind::Array ? backend->allocateArray(padded, stream)
                              : backend->allocate(padded, stream);
}

Buffer::Buffer(Buffer&& other) noexcept { *this = std::move(other); }

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(device_, other.device_);
  std::swap(stream_, other.stream_);
  std::swap(kind_, other.kind_);
  std::swap(thread_, other.thread_);
  std::swap(backend_, other.backend_);
  return *this;
}

Buffer::~Buffer() {
  if (data_ == nullptr) return;
  try {
    if (backend_->wasReset()) return;
    const Backend::Scope backend(*backend_);
    kind_ == Kind::Array ? backend->releaseArray(data_, stream())
                         : backend->release(data_, stream());
  } catch (const DeviceError&) {
    // The driver has shut down, or this is a forked child: the memory is no longer ours.
  }
}

// The legacy stream waits for every thread's default stream, and they for it.
Stream Buffer::stream() const { return thread_ == 0 || thread_ == gettid() ? stream_ : nullptr; }

void copyBytes(void* to, Device toDevice, const void* from, Device fromDevice, std::size_t bytes,
               Stream stream) {
  if (bytes == 0) return;
  if (areTwoGpus(toDevice, fromDevice)) {
    betweenGpus(toDevice, fromDevice, [&] {
      const Buffer relay(Device::cpu(), bytes);
      copyBytes(relay.data(), Device::cpu(), from, fromDevice, bytes);
      copyBytes(to, toDevice, relay.data(), Device::cpu(), bytes);
    });
    return;
  }
  const Backend::Scope backend(backendOf(toDevice.is_cuda() ? toDevice : fromDevice));
  if (toDevice != fromDevice && backend->isCapturing(stream)) {
    throw DeviceError(
        "cannot copy between the host and a GPU while the stream captures a graph: every array "
        "must "
        "be on the GPU, and every scalar that a size or a launch check reads must be a number");
  }
  backend->copyBytes(to, from, bytes, stream);
  if (toDevice != fromDevice) backend->wait(stream);
}

void copyArray(const ArrayRef& to, const ArrayRef& from, Stream stream) {
  if (to.type != from.type || !std::ranges::equal(shapeOf(to), shapeOf(from))) {
    throw ArgumentError(join("cannot copy a ", from.type, " array of shape ", shapeOf(from),
                             " to a ", to.type, " array of shape ", shapeOf(to)));
  }
  const StridedCopy copy = describeCopy(to, from);
  if (copy.isOneBlock()) {
    copyBytes(copy.to, to.device, copy.from, from.device, copy.count * copy.elementSize, stream);
  } else if (to.device == from.device) {
    Backend::Scope(backendOf(to.device))->copyStrided(copy, stream);
  } else if (areTwoGpus(to.device, from.device)) {
    betweenGpus(to.device, from.device, [&] { copyAcross(to, from, nullptr); });
  } else {
    copyAcross(to, from, stream);
  }
}

Bits fetchScalar(const void* address, DType type, Device device, Stream stream) {
  char element[16];
  copyBytes(element, Device::cpu(), address, device, sizeOf(type), stream);
  return loadElement(element, type);
}

void zeroBytes(void* to, Device device, std::size_t bytes, Stream stream) {
  if (bytes > 0) Backend::Scope(backendOf(device))->zero(to, bytes, stream);
}

bool isCapturing(Device device, Stream stream) {
  return Backend::Scope(backendOf(device))->isCapturing(stream);
}

void waitForStream(Device device, Stream stream) {
  Backend::Scope(backendOf(device))->wait(stream);
}

void orderStreams(Device device, Stream earlier, Stream later) {
  if (earlier != later) Backend::Scope(backendOf(device))->order(earlier, later);
}

double timeOnDevice(Device device, Stream stream, const std::function<void()>& enqueue) {
  return Backend::Scope(backendOf(device))->time(stream, enqueue);
}

}  // namespace ndk::rt

namespace ndk {

Device Device::best() { return rt::whyNoGpu().empty() ? rt::currentGpu() : cpu(); }

std::string Device::name() const { return is_cuda() ? "cuda:" + std::to_string(index_) : "cpu"; }

void synchronize() {
  for (rt::Backend* gpu : rt::cuda::openGpus()) rt::Backend::Scope(*gpu)->waitForAll();
  std::fflush(stdout);
  rt::throwAnyDeferredFailure();
}

}  // namespace ndk
