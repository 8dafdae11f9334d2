#pragma once

#include <cstddef>
#include <vector>

#include "compiler/ir/kernel.h"

/// Values in memory, and the updates that statements make to them.
namespace ndk::interp {

/// The value of `type`, which is not complex, that has the low bits of `word`.
inline std::uint64_t fromLowBits(std::uint64_t word, ir::Type type) {
  const int spare = 64 - bitsOf(type);
  const std::uint64_t top = word << spare;
  return isSigned(type) ? static_cast<std::uint64_t>(static_cast<std::int64_t>(top) >> spare)
                        : top >> spare;
}

/// `address` need not be aligned.
Bits loadElement(const std::byte* address, ir::Type type);
void storeElement(std::byte* address, ir::Type type, Bits value);

Bits converted(Bits value, ir::Type from, ir::Type to);

/// What an element that holds `old` becomes. For `CompareExchange`, `operand` is the expected
/// value.
Bits updated(ir::Combine combine, ir::Type type, Bits old, Bits operand, Bits replacement = {});

/// The number of elements of an array whose shape is constant.
std::int64_t elementCount(const ir::Array& array);

/// The first contents of a constant, local or shared array.
std::vector<std::byte> storageFor(const ir::Array& array);

}  // namespace ndk::interp
