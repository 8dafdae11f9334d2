#pragma once

#include <optional>

#include "runtime/support/number.h"
#include "tools/python/extension/library.h"

/// Numbers and lists: the arguments that take the type of their parameter.
namespace ndk::python {

/// Unset unless `object` is a number of Python's or NumPy's.
std::optional<rt::Number> toNumber(nb::handle object);

/// The type that NumPy would give the operand, for a generic that nothing else binds.
DType naturalTypeOf(Operand& operand);

/// Makes the operand a NumPy array of `type`, held in `keep`. Each value must fit as a scalar must.
void convertLiteral(Operand& operand, DType type);

}  // namespace ndk::python
