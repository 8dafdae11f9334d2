#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <utility>

#include "ndk/ndk.h"
#include "runtime/api/linked_kernel.h"
#include "runtime/descriptor/message.h"
#include "runtime/support/dlpack_types.h"

namespace ndk::api {
namespace {

/// Of a fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 4096> lastError = {};

ndk_status report(ndk_status status, const char* message) {
  const std::size_t length = std::min(std::strlen(message), lastError.size() - 1);
  *std::copy_n(message, length, lastError.data()) = '\0';
  return status;
}

template <class Action>
ndk_status guarded(Action action) {
  try {
    action();
    return NDK_OK;
  } catch (const ArgumentError& error) {
    return report(NDK_ARGUMENT_ERROR, error.what());
  } catch (const BoundsError& error) {
    return report(NDK_BOUNDS_ERROR, error.what());
  } catch (const DeviceError& error) {
    return report(NDK_DEVICE_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return report(NDK_DEVICE_ERROR, "out of memory on the host");
  } catch (const std::exception& error) {
    return report(NDK_ERROR, error.what());
  }
}

rt::ArrayRef arrayOf(const DLTensor& tensor, const rt::Signature& signature,
                     const std::string& name) {
  const std::optional<DType> type = rt::fromDlpack(tensor.dtype);
  if (!type) {
    refuse(signature, rt::quoted(name), " has a DLPack type that no kernel takes: code ",
           tensor.dtype.code, ", ", tensor.dtype.bits, " bits, ", tensor.dtype.lanes, " lanes");
  }
  const int where = tensor.device.device_type;
  const bool onGpu = where == kDLCUDA || where == kDLCUDAManaged;
  if (!onGpu && where != kDLCPU && where != kDLCUDAHost) {
    refuse(signature, rt::quoted(name), " is on DLPack device type ", where,
           ", which is neither the host nor a CUDA GPU");
  }
  if (onGpu && tensor.device.device_id < 0) {
    refuse(signature, rt::quoted(name), " has the device id ", tensor.device.device_id);
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) {
    refuse(signature, rt::quoted(name), " has ", tensor.ndim, " dims, but a null shape");
  }
  void* data = tensor.data ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr;
  const Device device = onGpu ? Device::cuda(tensor.device.device_id) : Device::cpu();
  return {data, *type, false, false, tensor.ndim, device, tensor.shape, tensor.strides};
}

void callWithTensors(const LinkedKernel& linked, std::span<const DLTensor* const> tensors,
                     std::span<const ndk_size> sizes, const ndk_options& options) {
  const rt::Signature& signature = linked.kernel.signature();
  ArgumentList arguments;
  for (std::size_t p = 0; p < std::min(tensors.size(), signature.parameters.size()); ++p) {
    if (tensors[p] == nullptr) continue;
    arguments.at(p) =
        rt::Argument::of(arrayOf(*tensors[p], signature, signature.parameters[p].name));
  }
  DummyList dummies;
  for (const ndk_size& size : sizes) dummies.at(size.dummy) = size.value;

  rt::Call call{arguments.items(), dummies.items()};
  call.stream = options.stream;
  call.deferred = options.deferred;
  if (options.device != nullptr) {
    const bool hasNoChoice = !linked.hasGpuCode && std::strcmp(options.device, "auto") == 0;
    const rt::DeviceChoice choice = rt::parseDevice(hasNoChoice ? "cpu" : options.device);
    call.target = choice.target;
    call.gpu = choice.gpu;
  }
  linked.kernel.call(call);
}

}  // namespace
}  // namespace ndk::api

const char* ndk_last_error() { return ndk::api::lastError.data(); }

ndk_status ndk_synchronize() { return ndk::api::guarded(ndk::synchronize); }

ndk_status ndk_call(ndk_kernel* kernel, const DLTensor* const* tensors, size_t tensor_count,
                    const ndk_size* sizes, size_t size_count, const ndk_options* options) {
  return ndk::api::guarded([&] {
    ndk::api::callWithTensors(ndk::api::load(*kernel), {tensors, tensor_count}, {sizes, size_count},
                              options ? *options : ndk_options{});
  });
}

DLTensor ndk_scalar(void* value, uint8_t code, uint8_t bits) {
  return {value, {kDLCPU, 0}, 0, {code, bits, 1}, nullptr, nullptr, 0};
}
