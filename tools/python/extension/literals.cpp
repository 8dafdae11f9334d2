#include "tools/python/extension/literals.h"

#include <cstring>
#include <limits>

#include "tools/python/extension/numpy_api.h"

namespace ndk::python {
namespace {

rt::Number fromInteger(nb::handle object) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow == 0) return rt::Number::ofInteger(value);

  const nb::object upper = owned(PyNumber_Rshift(object.ptr(), nb::int_(64).ptr()));
  const Wide high = PyLong_AsLongLongAndOverflow(upper.ptr(), &overflow);
  if (overflow == 0) {
    return rt::Number::ofInteger((high << 64) | PyLong_AsUnsignedLongLongMask(object.ptr()));
  }
  const double real = PyLong_AsDouble(object.ptr());
  if (PyErr_Occurred() == nullptr) return rt::Number::ofReal(real);
  PyErr_Clear();
  return rt::Number::ofReal(overflow * std::numeric_limits<double>::infinity());
}

rt::Number elementOf(const Operand& operand, nb::handle item) {
  if (const std::optional<rt::Number> number = toNumber(item)) return *number;
  if (operand.array.rank == 0) {
    refuse(operand.name, "needs an array, a list or a number, but got a " + typeNameOf(item));
  }
  if (isNumpyArray(item) && nb::cast<int>(item.attr("ndim")) == 0) {
    return elementOf(operand, item.attr("item")());
  }
  if (PyList_Check(item.ptr()) || PyTuple_Check(item.ptr()) || isNumpyArray(item)) {
    refuse(operand.name, "is a list whose rows differ in length");
  }
  refuse(operand.name, "holds a " + typeNameOf(item) + ", which is not a number");
}

/// NumPy would take the values of a row without asking whether they are real, or being traced.
void checkRows(std::string_view name, nb::handle item, int depth) {
  if (PyList_Check(item.ptr()) || PyTuple_Check(item.ptr())) {
    if (depth > kMaxRank) refuse(name, "is a list of over " + std::to_string(kMaxRank) + " dims");
    for (const nb::handle inner : item) checkRows(name, inner, depth + 1);
    return;
  }
  const Library* library = libraryOf(item);
  if (library == nullptr || library == &numpyLibrary() || library == &arrayLikeLibrary()) return;
  Operand row;
  row.name = name;
  row.object = item;
  row.library = library;
  readArray(row);
}

nb::list itemsOf(Operand& operand) {
  checkRows(operand.name, operand.object, 0);
  return flatten(operand);
}

void store(std::byte* address, Bits bits, DType type) {
  const auto size = static_cast<std::size_t>(sizeOf(partOf(type)));
  std::memcpy(address, &bits.real, size);
  if (isComplex(type)) std::memcpy(address + size, &bits.imag, size);
}

}  // namespace

std::optional<rt::Number> toNumber(nb::handle object) {
  PyObject* raw = object.ptr();
  if (PyLong_Check(raw)) return fromInteger(object);
  if (PyFloat_Check(raw)) return rt::Number::ofReal(PyFloat_AS_DOUBLE(raw));
  if (PyComplex_Check(raw)) {
    return rt::Number::ofComplex(PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw));
  }
  if (!isNumpyScalar(object)) return std::nullopt;

  static const nb::handle kDtype = interned("dtype");
  const std::optional<DType> type = typeOfDtype(nb::getattr(object, kDtype));
  if (!type) return std::nullopt;
  if (isFloat(*type)) return toNumber(owned(PyNumber_Float(raw)));
  return toNumber(isInteger(*type) ? owned(PyNumber_Long(raw)) : object.attr("item")());
}

DType naturalTypeOf(Operand& operand) {
  if (isNumpyScalar(operand.object)) return requireType(operand.object.attr("dtype"), operand.name);
  for (const nb::handle item : itemsOf(operand)) elementOf(operand, item);
  const nb::object array = nb::module_::import_("numpy").attr("asarray")(operand.object);
  return requireType(array.attr("dtype"), operand.name);
}

void convertLiteral(Operand& operand, DType type) {
  const nb::list items = itemsOf(operand);
  // An array that is not returned needs no ml_dtypes.
  const DType storage = type == DType::BFloat16 && !operand.written ? DType::UInt16 : type;
  Allocation array = numpyLibrary().allocate({.type = storage, .shape = operand.extents()});
  auto* address = static_cast<std::byte*>(array.data);
  for (const nb::handle item : items) {
    const rt::Number number = elementOf(operand, item);
    const std::optional<Bits> bits = rt::convert(number, type);
    if (!bits) {
      refuse(operand.name, "has type " + std::string(nameOf(type)) + ", which cannot hold " +
                               rt::toString(number));
    }
    store(address, *bits, type);
    address += sizeOf(type);
  }
  operand.keep = std::move(array.object);
  operand.array.data = array.data;
  operand.array.type = type;
  operand.array.strides = nullptr;
  operand.array.portable = true;
}

}  // namespace ndk::python
