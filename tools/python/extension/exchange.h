#pragma once

#include <dlpack/dlpack.h>

#include "tools/python/extension/library.h"

/// DLPack, in both directions.
namespace ndk::python {

/// Throws `ArgumentError` about `name` for a device that kernels cannot reach.
Device toDevice(DLDevice device, std::string_view name);
DLDevice toDlDevice(Device device);

/// Fills `operand.array`, with copies of the shape and strides.
void readTensor(const DLTensor& tensor, Operand& operand);

/// The same for a capsule of either version. It is not consumed, but held in `operand.keep`.
void readCapsule(nb::object capsule, Operand& operand);

/// A capsule for a row-major array, which keeps `owner` alive.
nb::object makeCapsule(const rt::ArrayRef& array, nb::handle owner, bool versioned, bool copied);

}  // namespace ndk::python
