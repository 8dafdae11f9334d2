// Arrays that are reached through `__dlpack__` or `__cuda_array_interface__`.

#include "runtime/device/devices.h"
#include "tools/python/extension/exchange.h"
#include "tools/python/extension/numpy_api.h"

namespace ndk::python {
namespace {

class Dlpack : public Library {
 public:
  void read(Operand& operand) const override {
    const nb::object device = operand.object.attr("__dlpack_device__")();
    const auto type = static_cast<DLDeviceType>(toInteger(device[0], "__dlpack_device__"));
    const auto index = static_cast<std::int32_t>(toInteger(device[1], "__dlpack_device__"));
    operand.array.device = toDevice({type, index}, operand.name);
  }

  void acquire(Operand& operand, Stream stream) const override {
    const nb::object consumer =
        operand.array.device.is_cuda() ? nb::cast(numberOf(stream)) : nb::none();
    readCapsule(helper("export_capsule")(operand.object, consumer), operand);
  }

  Allocation allocate(const Request& request) const override {
    nb::object made =
        helper(allocator())(request.like, toTuple(request.shape), toText(nameOf(request.type)));
    if (made.is_none()) return defaultLibrary(request.device).allocate(request);
    Operand result;
    result.name = "result";
    result.object = made;
    result.written = true;
    result.array.device = request.device;
    acquire(result, request.stream);
    if (result.array.device != request.device || !mayFill(result.array)) {
      return defaultLibrary(request.device).allocate(request);
    }
    return {std::move(made), result.array.data};
  }

 private:
  /// The helper that makes an array of this library, or gives None.
  virtual const char* allocator() const { return "empty_in_namespace"; }
  virtual bool mayFill(const rt::ArrayRef& made) const { return !made.readOnly; }
};

class Jax final : public Dlpack {
 public:
  void read(Operand& operand) const override {
    if (nb::cast<bool>(helper("is_jax_tracer")(operand.object))) {
      refuse(operand.name,
             "is being traced; JAX can follow only an array that is itself an input of a kernel");
    }
    if (operand.written) {
      refuse(operand.name,
             "is written, but JAX arrays are read-only; let the kernel return a new "
             "array");
    }
    Dlpack::read(operand);
  }

 private:
  const char* allocator() const override { return "empty_jax"; }
  /// JAX calls every array read-only, but nobody has seen this one yet.
  bool mayFill(const rt::ArrayRef& /*made*/) const override { return true; }
};

class CudaInterface final : public Library {
 public:
  void read(Operand& operand) const override {
    const nb::object fields = helper("read_cuda_interface")(operand.object);
    const nb::object shape = fields.attr("shape");
    const nb::object strides = fields.attr("strides");
    operand.setRank(static_cast<std::int64_t>(nb::len(shape)));
    for (int dim = 0; dim < operand.array.rank; ++dim) {
      operand.shape[dim] = toInteger(shape[dim], "shape");
      operand.strides[dim] = toInteger(strides[dim], "strides");
    }
    rt::ArrayRef& array = operand.array;
    array.type = requireType(fields.attr("dtype"), operand.name);
    array.data = reinterpret_cast<void*>(toInteger(fields.attr("address"), "data"));
    array.readOnly = nb::cast<bool>(fields.attr("read_only"));
    if (!operand.scaleStrides()) refuse(operand.name, "is not aligned to the size of its elements");
    array.device = array.data == nullptr ? rt::currentGpu() : rt::gpuOf(array.data);
    if (const nb::object stream = fields.attr("stream"); !stream.is_none()) {
      operand.stream = toStream(stream);
    }
  }

  Allocation allocate(const Request& request) const override {
    Request kept = request;
    // The producer's stream lives at least as long as its array.
    if (!kept.streamOwner.is_valid() && numberOf(kept.stream) > 2) kept.streamOwner = kept.like;
    return ownLibrary().allocate(kept);
  }
};

}  // namespace

const Library& dlpackLibrary() {
  static const Dlpack library;
  return library;
}

const Library& jaxLibrary() {
  static const Jax library;
  return library;
}

const Library& cudaInterfaceLibrary() {
  static const CudaInterface library;
  return library;
}

}  // namespace ndk::python
