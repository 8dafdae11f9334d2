#include "tools/python/extension/library.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tools/python/extension/array.h"
#include "tools/python/extension/numpy_api.h"

namespace ndk::python {
namespace {

/// The first types that were met, each kept alive so that its address is never reused.
class KnownTypes {
 public:
  const Library* find(PyTypeObject* type) const {
    for (std::size_t k = 0; k < count_; ++k) {
      if (entries_[k].first == type) return entries_[k].second;
    }
    return nullptr;
  }

  void add(PyTypeObject* type, const Library* library) {
    if (count_ == entries_.size()) return;
    Py_INCREF(type);
    entries_[count_++] = {type, library};
  }

 private:
  std::array<std::pair<PyTypeObject*, const Library*>, 32> entries_{};
  std::size_t count_ = 0;
};

constinit KnownTypes knownTypes;

/// Never imports the module.
bool isInstance(nb::handle object, const char* moduleName, const char* className) {
  const nb::object module = loadedModule(moduleName);
  if (!module.is_valid() || !nb::hasattr(module, className)) return false;
  const nb::object type = module.attr(className);
  return PyType_Check(type.ptr()) && PyObject_IsInstance(object.ptr(), type.ptr()) == 1;
}

const Library* libraryByType(nb::handle object) {
  if (isNumpyArray(object)) return &numpyLibrary();
  if (nb::isinstance<Array>(object)) return &ownLibrary();
  if (isInstance(object, "torch", "Tensor") || isInstance(object, "torch.fx", "Proxy")) {
    return &torchLibrary(object);
  }
  if (isInstance(object, "cupy", "ndarray")) return &cupyLibrary();
  if (isInstance(object, "jax", "Array")) return &jaxLibrary();
  return nullptr;
}

const Library* libraryByProtocol(nb::handle object) {
  if (nb::hasattr(object, "__dlpack__") && nb::hasattr(object, "__dlpack_device__")) {
    return &dlpackLibrary();
  }
  if (nb::hasattr(object, "__cuda_array_interface__")) return &cudaInterfaceLibrary();
  const bool viewable = PyObject_CheckBuffer(object.ptr()) != 0 ||
                        nb::hasattr(object, "__array__") ||
                        nb::hasattr(object, "__array_interface__");
  return viewable ? &arrayLikeLibrary() : nullptr;
}

[[noreturn]] void refuseExport(const Operand& operand, nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
  raiseFrom(error, "ArgumentError",
            "`" + std::string(operand.name) + "`, of type " + typeNameOf(operand.object) +
                ", does not give access to its elements (" + summaryOf(error) + ")");
}

}  // namespace

void Operand::setRank(std::int64_t rank) {
  if (rank < 0 || rank > kMaxRank) {
    refuse(name,
           "has " + std::to_string(rank) + " dims, but the limit is " + std::to_string(kMaxRank));
  }
  array.rank = static_cast<int>(rank);
  array.shape = shape;
  array.strides = strides;
}

bool Operand::scaleStrides() {
  const auto size = static_cast<std::uint64_t>(sizeOf(array.type));
  auto offsets = reinterpret_cast<std::uint64_t>(array.data);
  for (int dim = 0; dim < array.rank; ++dim) {
    if (shape[dim] > 1) offsets |= static_cast<std::uint64_t>(strides[dim]);
    strides[dim] >>= std::countr_zero(size);
  }
  return (offsets & (size - 1)) == 0 || isEmpty();
}

bool Operand::isEmpty() const { return std::ranges::count(extents(), 0) > 0; }

const Library* libraryOf(nb::handle object) {
  PyTypeObject* type = Py_TYPE(object.ptr());
  if (type == &PyFloat_Type || type == &PyLong_Type) return nullptr;
  if (const Library* known = knownTypes.find(type)) return known;
  if (type == &PyBool_Type || type == &PyComplex_Type || type == &PyList_Type ||
      type == &PyTuple_Type || isNumpyScalar(object) || PyType_Check(object.ptr())) {
    return nullptr;
  }
  if (const Library* library = libraryByType(object)) {
    knownTypes.add(type, library);
    return library;
  }
  return libraryByProtocol(object);
}

void readArray(Operand& operand) {
  try {
    operand.library->read(operand);
  } catch (nb::python_error& error) {
    refuseExport(operand, error);
  }
}

void acquireArray(Operand& operand, Stream stream) {
  try {
    operand.library->acquire(operand, stream);
  } catch (nb::python_error& error) {
    refuseExport(operand, error);
  }
  if (operand.array.data == nullptr && !operand.isEmpty()) {
    refuse(operand.name, "has a shape but no memory");
  }
}

const Library& defaultLibrary(Device device) {
  return device.is_cuda() ? ownLibrary() : numpyLibrary();
}

}  // namespace ndk::python
