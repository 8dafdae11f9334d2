#include "tools/python/extension/numpy_api.h"

namespace ndk::python {
namespace {

/// Reads attributes, which is quicker than either protocol and gets negative strides right.
class Cupy final : public Library {
 public:
  void read(Operand& operand) const override {
    const nb::object shape = nb::getattr(operand.object, shape_);
    const nb::object strides = nb::getattr(operand.object, strides_);
    const nb::object memory = nb::getattr(operand.object, data_);
    operand.setRank(static_cast<std::int64_t>(nb::len(shape)));
    for (int dim = 0; dim < operand.array.rank; ++dim) {
      operand.shape[dim] = itemOf(shape, dim);
      operand.strides[dim] = itemOf(strides, dim);
    }
    operand.array.type = requireType(nb::getattr(operand.object, dtype_), operand.name);
    operand.array.data = pointerOf(memory);
    operand.array.device = deviceOf(memory);
    if (!operand.scaleStrides()) refuse(operand.name, "is not aligned to the size of its elements");
  }

  std::optional<Stream> currentStream(const Operand& operand) const override {
    if (!currentStream_.is_valid()) bind();
    return pointerOf(currentStream_(operand.array.device.index()));
  }

  Allocation allocate(const Request& request) const override {
    if (!ndarray_.is_valid()) bind();
    const nb::object shape = toTuple(request.shape);
    nb::object array;
    if (request.streamIsCurrent) array = ndarray_(shape, dtypeOf(request.type));
    if (!array.is_valid() || deviceOf(nb::getattr(array, data_)) != request.device) {
      array = helper("empty_cupy")(shape, dtypeOf(request.type), request.device.index(),
                                   reinterpret_cast<std::uintptr_t>(request.stream),
                                   request.streamIsCurrent);
    }
    void* data = pointerOf(nb::getattr(array, data_));
    return {std::move(array), data};
  }

 private:
  static std::int64_t itemOf(nb::handle tuple, int index) {
    PyObject* item = PyTuple_GetItem(tuple.ptr(), index);
    if (item == nullptr) throw nb::python_error();
    return toInteger(item, "shape");
  }

  void* pointerOf(nb::handle holder) const {
    return reinterpret_cast<void*>(toInteger(nb::getattr(holder, ptr_), "ptr"));
  }

  Device deviceOf(nb::handle memory) const {
    const auto index = static_cast<int>(toInteger(nb::getattr(memory, deviceId_), "device_id"));
    return Device::cuda(index < 0 ? 0 : index);
  }

  /// Runs Python code, so it cannot be part of a static's initialiser, whose lock ignores the GIL.
  void bind() const {
    const nb::object cupy = nb::module_::import_("cupy");
    ndarray_ = nb::getattr(cupy, "ndarray").release();
    currentStream_ = nb::getattr(cupy.attr("cuda"), "get_current_stream").release();
  }

  nb::handle shape_ = interned("shape");
  nb::handle strides_ = interned("strides");
  nb::handle data_ = interned("data");
  nb::handle dtype_ = interned("dtype");
  nb::handle ptr_ = interned("ptr");
  nb::handle deviceId_ = interned("device_id");
  mutable nb::handle ndarray_;
  mutable nb::handle currentStream_;
};

}  // namespace

const Library& cupyLibrary() {
  static const Cupy library;
  return library;
}

}  // namespace ndk::python
