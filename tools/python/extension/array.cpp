#include "tools/python/extension/array.h"

#include <algorithm>

#include "ndk/error.h"
#include "runtime/bind/call.h"
#include "tools/python/extension/exchange.h"
#include "tools/python/extension/literals.h"
#include "tools/python/extension/numpy_api.h"

namespace ndk::python {
namespace {

using namespace nb::literals;

std::size_t countOf(rt::Shape shape, std::size_t unit = 1) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(unit, extent, &unit)) throw ArgumentError("the array is too large");
  }
  return unit;
}

class Own final : public Library {
 public:
  void read(Operand& operand) const override {
    const Array& array = nb::cast<const Array&>(operand.object);
    operand.array = array.view();
    std::ranges::copy(array.shape(), operand.shape);
    if (operand.array.device.is_cuda()) operand.stream = array.stream();
  }

  Allocation allocate(const Request& request) const override {
    Request kept = request;
    if (!kept.streamOwner.is_valid() && kept.like.is_valid() && nb::isinstance<Array>(kept.like)) {
      kept.streamOwner = nb::cast<const Array&>(kept.like).streamOwner();
    }
    Array array(kept);
    void* data = array.view().data;
    return {nb::cast(std::move(array)), data};
  }
};

nb::object toHost(const Array& array) {
  const rt::ArrayRef from = array.view();
  Allocation to = numpyLibrary().allocate({.type = from.type, .shape = array.shape()});
  if (const std::size_t bytes = countOf(array.shape(), sizeOf(from.type)); bytes > 0) {
    const Unlocked unlocked;
    rt::copyBytes(to.data, Device::cpu(), from.data, from.device, bytes, array.stream());
  }
  return std::move(to.object);
}

nb::object asNumpy(const Array& array, nb::handle dtype, nb::handle copy) {
  if (copy.is(Py_False)) throw ArgumentError("an ndkernel.Array reaches NumPy only as a copy");
  const nb::object host = toHost(array);
  return dtype.is_none() ? host : host.attr("astype")(dtype, "copy"_a = false);
}

/// Answers the method `name` as the array's copy on the host does. Left to `object`,
/// every array would be true, and equal to no number.
template <class... Others>
void answerOnHost(nb::class_<Array>& type, const char* name) {
  type.def(name, [name](const Array& array, Others... others) -> nb::object {
    return toHost(array).attr(name)(others...);
  });
}

/// Reads any array, list or number, for use on the legacy stream.
void readAnything(Operand& operand) {
  operand.library = libraryOf(operand.object);
  if (operand.library == nullptr) return convertLiteral(operand, naturalTypeOf(operand));
  readArray(operand);
  acquireArray(operand, nullptr);
}

nb::object copyToDevice(nb::handle source, nb::handle deviceName) {
  const rt::DeviceChoice choice = rt::parseDevice(viewOf(nb::str(deviceName)));
  Operand from;
  from.name = "array";
  from.object = source;
  readAnything(from);
  const Device origin = from.array.device;
  const std::optional<Stream> producer =
      origin.is_cuda() ? from.library->currentStream(from) : std::nullopt;

  std::optional<Array> array;
  {
    const Unlocked unlocked;
    Device device;
    if (choice.target == rt::Target::Cuda) {
      device = choice.gpu < 0 ? rt::currentGpu() : Device::cuda(choice.gpu);
    }
    array.emplace(Request{.type = from.array.type, .shape = from.extents(), .device = device});
    if (producer) rt::waitForStream(origin, *producer);
    if (!from.isEmpty()) rt::copyArray(array->view(), from.array);
    // The copy is whole before any stream can read it, and before the source can change.
    if (device.is_cuda()) rt::waitForStream(device, nullptr);
  }
  return nb::cast(std::move(*array));
}

nb::object describe(nb::handle object, nb::str name) {
  Operand operand;
  operand.name = viewOf(name);
  operand.object = object;
  readAnything(operand);
  return nb::make_tuple(toText(nameOf(operand.array.type)), toTuple(operand.extents()));
}

nb::object dlpackDevice(const Array& array) {
  const DLDevice device = toDlDevice(array.view().device);
  return nb::make_tuple(static_cast<int>(device.device_type), device.device_id);
}

[[noreturn]] void refuseExport(const char* reason) {
  PyErr_SetString(PyExc_BufferError, reason);
  throw nb::python_error();
}

nb::object exportDlpack(nb::handle self, nb::handle stream, nb::handle version, nb::handle where,
                        nb::handle copy) {
  nb::object source = nb::borrow(self);
  const Array* array = &nb::cast<const Array&>(self);
  const bool moves = !where.is_none() && !where.equal(dlpackDevice(*array));
  if (moves && !where.equal(nb::make_tuple(static_cast<int>(kDLCPU), 0))) {
    refuseExport("an ndkernel.Array is exported to its own device or to the host");
  }
  if (moves && copy.is(Py_False)) refuseExport("the host can only have a copy of this array");
  if (moves || copy.is(Py_True)) {
    source = copyToDevice(self, toText(moves ? "cpu" : array->view().device.name()));
    array = &nb::cast<const Array&>(source);
  }

  const rt::ArrayRef view = array->view();
  if (view.device.is_cuda() && !stream.equal(nb::int_(-1))) {
    const Stream consumer = stream.is_none() ? nullptr : toStream(stream);
    if (numberOf(consumer) != numberOf(array->stream()) &&
        !rt::isCapturing(view.device, consumer)) {
      rt::orderStreams(view.device, array->stream(), consumer);
    }
  }
  const bool versioned = !version.is_none() && toInteger(version[0], "max_version") >= 1;
  return makeCapsule(view, source, versioned, !source.is(self));
}

nb::dict cudaInterface(const Array& array) {
  const rt::ArrayRef view = array.view();
  if (!view.device.is_cuda() || view.type == DType::BFloat16) {
    PyErr_SetString(PyExc_AttributeError, "the interface is for GPU arrays of NumPy's own types");
    throw nb::python_error();
  }
  const void* data = countOf(array.shape()) == 0 ? nullptr : view.data;
  nb::dict fields;
  fields["version"] = 3;
  fields["shape"] = toTuple(array.shape());
  fields["typestr"] = dtypeOf(view.type).attr("str");
  fields["data"] = nb::make_tuple(reinterpret_cast<std::uintptr_t>(data), false);
  fields["strides"] = nb::none();
  fields["stream"] = numberOf(array.stream());
  return fields;
}

nb::object represent(const Array& array) {
  const rt::ArrayRef view = array.view();
  return toText("<ndkernel.Array " + std::string(nameOf(view.type)) +
                std::string(viewOf(nb::repr(nb::list(toTuple(array.shape()))))) + " on " +
                view.device.name() + ">");
}

}  // namespace

Array::Array(const Request& request)
    : type_(request.type),
      shape_(request.shape.begin(), request.shape.end()),
      streamOwner_(nb::borrow(request.streamOwner)),
      buffer_(request.device, countOf(request.shape, sizeOf(request.type)), request.stream,
              rt::Buffer::Kind::Array) {}

rt::ArrayRef Array::view() const {
  return {.data = buffer_.data(),
          .type = type_,
          .rank = static_cast<int>(shape_.size()),
          .device = buffer_.device(),
          .shape = shape_.data()};
}

const Library& ownLibrary() {
  static const Own library;
  return library;
}

void defineArray(nb::module_& module) {
  nb::class_<Array> type(module, "Array", nb::is_final(),
                         "A row-major array that belongs to no other library, usually on a GPU.\n\n"
                         "Kernels and `to_device` make one. DLPack hands it on without a copy.");
  type.def_prop_ro("shape", [](const Array& array) { return toTuple(array.shape()); })
      .def_prop_ro("ndim", [](const Array& array) { return array.shape().size(); })
      .def_prop_ro("size", [](const Array& array) { return countOf(array.shape()); })
      .def_prop_ro("dtype",
                   [](const Array& array) { return nb::borrow(dtypeOf(array.view().type)); })
      .def_prop_ro("device", [](const Array& array) { return toText(array.view().device.name()); })
      .def_prop_ro("__cuda_array_interface__", cudaInterface)
      .def("get", toHost, "Wait for the array's values, and copy them into a NumPy array.")
      .def("__array__", asNumpy, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__", exportDlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", dlpackDevice)
      .def("__repr__", represent)
      .attr("__module__") = "ndkernel";
  for (const char* name :
       {"__bool__", "__int__", "__index__", "__float__", "__complex__", "tolist"}) {
    answerOnHost<>(type, name);
  }
  type.def("item", [](const Array& array, const nb::args& index) {
    return toHost(array).attr("item")(*index);
  });
  for (const char* name : {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"}) {
    answerOnHost<nb::handle>(type, name);
  }
  module.def("to_device", copyToDevice, "array"_a.none(), "device"_a = "cuda",
             "Copy an array or a list into a new `Array`, on the current GPU unless `device` names "
             "another.");
  module.def("describe", describe, "array"_a.none(), "name"_a);
}

}  // namespace ndk::python
