#pragma once

#include <optional>

#include "tools/python/extension/library.h"

/// What the other files need of NumPy's C interface, which only numpy.cpp includes.
namespace ndk::python {

void importNumpy();

bool isNumpyArray(nb::handle object);
bool isNumpyScalar(nb::handle object);

/// The element type that a `numpy.dtype` stands for, in either byte order.
std::optional<DType> typeOfDtype(nb::handle dtype);
/// The same, but throws `ArgumentError` about `name` if there is none.
DType requireType(nb::handle dtype, std::string_view name);

/// Throws `ArgumentError` for `bfloat16` without the ml_dtypes package.
nb::handle dtypeOf(DType type);

/// The leaves of nested sequences, in row-major order. Sets the operand's rank and shape.
nb::list flatten(Operand& operand);

}  // namespace ndk::python
