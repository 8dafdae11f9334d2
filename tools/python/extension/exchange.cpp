#include "tools/python/extension/exchange.h"

#include <algorithm>
#include <array>
#include <memory>

#include "runtime/device/devices.h"
#include "runtime/support/dlpack_types.h"

namespace ndk::python {
namespace {

DType toType(DLDataType given, std::string_view name) {
  if (const std::optional<DType> type = rt::fromDlpack(given)) return *type;
  refuse(name, "has an element type that kernels do not have (DLPack code " +
                   std::to_string(given.code) + ", " + std::to_string(given.bits * given.lanes) +
                   " bits)");
}

void setRowMajor(const std::int64_t* shape, int rank, std::int64_t* strides) {
  std::uint64_t stride = 1;
  for (int dim = rank - 1; dim >= 0; --dim) {
    strides[dim] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(shape[dim]);
  }
}

template <class Managed>
constexpr const char* kCapsuleName =
    std::is_same_v<Managed, DLManagedTensor> ? "dltensor" : "dltensor_versioned";

template <class Managed>
Managed* contentsOf(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kCapsuleName<Managed>) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, kCapsuleName<Managed>));
}

template <class Managed>
struct Export {
  /// A consumer may call this on any thread, and after the interpreter has gone.
  static void release(Managed* managed) {
    const std::unique_ptr<Export> self(static_cast<Export*>(managed->manager_ctx));
    if (!nb::is_alive()) return;
    const PyGILState_STATE state = PyGILState_Ensure();
    self->owner.dec_ref();
    PyGILState_Release(state);
  }

  static void releaseUnlessConsumed(PyObject* capsule) {
    if (Managed* managed = contentsOf<Managed>(capsule)) release(managed);
  }

  Managed managed{};
  nb::handle owner;
  std::int64_t shape[kMaxRank];
  std::int64_t strides[kMaxRank];
};

template <class Managed>
nb::object wrap(const rt::ArrayRef& array, nb::handle owner, bool copied) {
  auto made = std::make_unique<Export<Managed>>();
  std::copy_n(array.shape, array.rank, made->shape);
  setRowMajor(made->shape, array.rank, made->strides);
  const DLDataType type = rt::toDlpack(array.type);
  made->managed.dl_tensor = {
      array.data, toDlDevice(array.device), array.rank, type, made->shape, made->strides, 0};
  made->managed.manager_ctx = made.get();
  made->managed.deleter = Export<Managed>::release;
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    made->managed.version = {1, 0};
    made->managed.flags = copied ? DLPACK_FLAG_BITMASK_IS_COPIED : 0;
  }
  nb::object capsule = owned(
      PyCapsule_New(&made->managed, kCapsuleName<Managed>, Export<Managed>::releaseUnlessConsumed));
  made.release()->owner = owner.inc_ref();
  return capsule;
}

}  // namespace

Device toDevice(DLDevice device, std::string_view name) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost: return Device::cpu();
    case kDLCUDA:
    case kDLCUDAManaged: return Device::cuda(device.device_id);
    default:
      refuse(name, "is neither on the host nor on a CUDA GPU (DLPack device type " +
                       std::to_string(device.device_type) + ")");
  }
}

DLDevice toDlDevice(Device device) { return {device.is_cuda() ? kDLCUDA : kDLCPU, device.index()}; }

void readTensor(const DLTensor& tensor, Operand& operand) {
  operand.setRank(tensor.ndim);
  rt::ArrayRef& array = operand.array;
  array.type = toType(tensor.dtype, operand.name);
  array.device = toDevice(tensor.device, operand.name);
  array.data =
      reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset);
  if (tensor.device.device_type == kDLCUDAManaged && array.data != nullptr) {
    array.device = rt::gpuOf(array.data);
  }
  if (tensor.strides == nullptr) setRowMajor(tensor.shape, tensor.ndim, operand.strides);
  const std::int64_t* strides = tensor.strides == nullptr ? operand.strides : tensor.strides;
  for (int dim = 0; dim < tensor.ndim; ++dim) {
    operand.shape[dim] = tensor.shape[dim];
    // Going through bytes, with wraparound, repairs the negative strides of CuPy up to 14.2.
    operand.strides[dim] =
        static_cast<std::int64_t>(static_cast<std::uint64_t>(strides[dim]) * sizeOf(array.type));
  }
  if (!operand.scaleStrides()) refuse(operand.name, "is not aligned to the size of its elements");
}

void readCapsule(nb::object capsule, Operand& operand) {
  if (const auto* versioned = contentsOf<DLManagedTensorVersioned>(capsule.ptr())) {
    if (versioned->version.major != 1) {
      refuse(operand.name, "comes in version " + std::to_string(versioned->version.major) +
                               " of DLPack, but only version 1 is known");
    }
    if (operand.written && (versioned->flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0) {
      refuse(operand.name, "is written, but its library handed over a copy");
    }
    readTensor(versioned->dl_tensor, operand);
    operand.array.readOnly = (versioned->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  } else if (const auto* plain = contentsOf<DLManagedTensor>(capsule.ptr())) {
    readTensor(plain->dl_tensor, operand);
  } else {
    refuse(operand.name, "has a `__dlpack__` that did not return an unused DLPack capsule");
  }
  operand.keep = std::move(capsule);
}

nb::object makeCapsule(const rt::ArrayRef& array, nb::handle owner, bool versioned, bool copied) {
  return versioned ? wrap<DLManagedTensorVersioned>(array, owner, copied)
                   : wrap<DLManagedTensor>(array, owner, copied);
}

}  // namespace ndk::python
