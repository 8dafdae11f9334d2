#include "tools/python/extension/numpy_api.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>

#include "ndk/error.h"

namespace ndk::python {
namespace {

constexpr int kNoNumber = -1;
/// In the order of `DType`.
constexpr std::array<int, 15> kTypeNumbers = {
    NPY_BOOL,  NPY_INT8,    NPY_INT16,   NPY_INT32,     NPY_INT64,
    NPY_UINT8, NPY_UINT16,  NPY_UINT32,  NPY_UINT64,    NPY_FLOAT16,
    kNoNumber, NPY_FLOAT32, NPY_FLOAT64, NPY_COMPLEX64, NPY_COMPLEX128};

constexpr auto kTypesByNumber = [] {
  std::array<std::optional<DType>, NPY_NTYPES_LEGACY> types;
  for (std::size_t k = 0; k < kTypeNumbers.size(); ++k) {
    if (kTypeNumbers[k] != kNoNumber) types[kTypeNumbers[k]] = static_cast<DType>(k);
  }
  types[NPY_LONGLONG] = DType::Int64;
  types[NPY_ULONGLONG] = DType::UInt64;
  return types;
}();

PyArrayObject* asArray(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

/// A new reference, since NumPy's constructors take one over.
PyArray_Descr* newDescr(DType type) {
  return reinterpret_cast<PyArray_Descr*>(dtypeOf(type).inc_ref().ptr());
}

/// False if kernels cannot address the elements where they lie.
bool describe(PyArrayObject* array, Operand& operand) {
  operand.setRank(PyArray_NDIM(array));
  operand.array.data = PyArray_DATA(array);
  for (int dim = 0; dim < operand.array.rank; ++dim) {
    operand.shape[dim] = PyArray_DIM(array, dim);
    operand.strides[dim] = PyArray_STRIDE(array, dim);
  }
  return operand.scaleStrides() && PyArray_ISNOTSWAPPED(array);
}

rt::Footprint footprintOfArray(PyArrayObject* array) {
  const rt::Shape shape(PyArray_DIMS(array), PyArray_NDIM(array));
  return {PyArray_DATA(array), static_cast<int>(PyArray_ITEMSIZE(array)), shape,
          PyArray_STRIDES(array), 1};
}

/// An array that is byte-swapped or misaligned is replaced by a copy, in `operand.keep`.
void readNumpy(nb::handle object, Operand& operand) {
  PyArrayObject* array = asArray(object);
  if (!PyArray_CheckExact(array) && nb::hasattr(object, "_mask")) {
    refuse(operand.name,
           "is a masked array, and a kernel would not see the mask; pass its "
           "`.filled()` or its `.data`");
  }
  const DType type = requireType(reinterpret_cast<PyObject*>(PyArray_DESCR(array)), operand.name);
  operand.array.type = type;
  operand.array.readOnly = !PyArray_ISWRITEABLE(array);
  if (describe(array, operand)) return;

  if (operand.written && footprintOfArray(array).mayOverlapItself()) {
    refuse(operand.name, "is written, but several of its elements share their memory");
  }
  operand.staged = operand.written;
  operand.keep = owned(PyArray_FromArray(array, newDescr(type), NPY_ARRAY_ENSURECOPY));
  describe(asArray(operand.keep), operand);
}

class Numpy : public Library {
 public:
  void read(Operand& operand) const override { readNumpy(operand.object, operand); }

  rt::Footprint footprintOf(const Operand& operand) const override {
    return operand.staged ? footprintOfArray(asArray(operand.object))
                          : Library::footprintOf(operand);
  }

  void markWritten(Operand& operand) const override {
    if (!operand.staged) return;
    if (PyArray_CopyInto(asArray(operand.object), asArray(operand.keep)) < 0) {
      throw nb::python_error();
    }
  }

  Allocation allocate(const Request& request) const override {
    static_assert(std::is_same_v<npy_intp, std::int64_t>);
    nb::object array = owned(PyArray_NewFromDescr(
        &PyArray_Type, newDescr(request.type), static_cast<int>(request.shape.size()),
        request.shape.data(), nullptr, nullptr, 0, nullptr));
    void* data = PyArray_DATA(asArray(array));
    return {std::move(array), data};
  }
};

class ArrayLike final : public Numpy {
 public:
  void read(Operand& operand) const override {
    const bool shares = PyObject_CheckBuffer(operand.object.ptr()) != 0;
    const nb::object source =
        shares ? owned(PyMemoryView_FromObject(operand.object.ptr())) : nb::borrow(operand.object);
    nb::object view = owned(PyArray_FROM_O(source.ptr()));
    readNumpy(view, operand);
    if (operand.written && (!shares || operand.staged)) {
      refuse(operand.name, "is written, but a " + typeNameOf(operand.object) +
                               " may hand over a copy; pass a NumPy array");
    }
    if (!operand.keep.is_valid()) operand.keep = std::move(view);
  }
};

nb::object bfloat16Dtype() {
  try {
    const nb::object scalar = nb::module_::import_("ml_dtypes").attr("bfloat16");
    return nb::module_::import_("numpy").attr("dtype")(scalar);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ImportError)) throw;
    throw ArgumentError("NumPy has no bfloat16 of its own; install the package ml_dtypes");
  }
}

}  // namespace

void importNumpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

bool isNumpyArray(nb::handle object) { return PyArray_Check(object.ptr()); }
bool isNumpyScalar(nb::handle object) { return PyArray_IsScalar(object.ptr(), Generic); }

std::optional<DType> typeOfDtype(nb::handle dtype) {
  if (!PyArray_DescrCheck(dtype.ptr())) return std::nullopt;
  const auto* descr = reinterpret_cast<const PyArray_Descr*>(dtype.ptr());
  if (descr->type_num >= 0 && descr->type_num < NPY_NTYPES_LEGACY) {
    return kTypesByNumber[descr->type_num];
  }
  if (std::string_view(descr->typeobj->tp_name).ends_with("bfloat16")) return DType::BFloat16;
  return std::nullopt;
}

DType requireType(nb::handle dtype, std::string_view name) {
  if (const std::optional<DType> type = typeOfDtype(dtype)) return *type;
  refuse(name, "has elements of type " + std::string(viewOf(nb::str(dtype))) +
                   ", which kernels do not have");
}

nb::handle dtypeOf(DType type) {
  static constinit std::array<PyObject*, kTypeNumbers.size()> dtypes{};
  const auto index = static_cast<std::size_t>(type);
  if (dtypes[index] == nullptr) {
    dtypes[index] = type == DType::BFloat16
                        ? bfloat16Dtype().release().ptr()
                        : reinterpret_cast<PyObject*>(PyArray_DescrFromType(kTypeNumbers[index]));
  }
  return dtypes[index];
}

nb::list flatten(Operand& operand) {
  PyObject* converted = PyArray_FromAny(operand.object.ptr(), PyArray_DescrFromType(NPY_OBJECT), 0,
                                        0, NPY_ARRAY_CARRAY_RO, nullptr);
  if (converted == nullptr) {
    nb::python_error error;
    refuse(operand.name, "is not a rectangular list of numbers (" + summaryOf(error) + ")");
  }
  const nb::object objects = nb::steal(converted);
  operand.setRank(PyArray_NDIM(asArray(objects)));
  std::copy_n(PyArray_DIMS(asArray(objects)), operand.array.rank, operand.shape);
  return nb::borrow<nb::list>(objects.attr("ravel")().attr("tolist")());
}

const Library& numpyLibrary() {
  static const Numpy library;
  return library;
}

const Library& arrayLikeLibrary() {
  static const ArrayLike library;
  return library;
}

}  // namespace ndk::python
