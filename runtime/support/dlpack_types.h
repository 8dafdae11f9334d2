#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <optional>

#include "runtime/support/types.h"

/// Element types, as DLPack spells them.
namespace ndk::rt {

constexpr DLDataType toDlpack(DType type) {
  constexpr std::uint8_t kCodes[] = {kDLBool,   kDLInt,   kDLInt,   kDLInt,     kDLInt,
                                     kDLUInt,   kDLUInt,  kDLUInt,  kDLUInt,    kDLFloat,
                                     kDLBfloat, kDLFloat, kDLFloat, kDLComplex, kDLComplex};
  return {kCodes[static_cast<int>(type)], static_cast<std::uint8_t>(bitsOf(type)), 1};
}

/// Nothing for a type that no kernel takes.
inline std::optional<DType> fromDlpack(DLDataType given) {
  // By code, then by size in bytes: each call looks up each of its arrays.
  static constexpr auto kTypes = [] {
    std::array<std::array<std::optional<DType>, 32>, kDLBool + 1> types;
    for (int k = 0; k <= static_cast<int>(DType::Complex128); ++k) {
      const auto type = static_cast<DType>(k);
      types[toDlpack(type).code][sizeOf(type)] = type;
    }
    return types;
  }();
  if (given.code >= kTypes.size() || given.bits % 8 != 0 || given.lanes != 1) return std::nullopt;
  return kTypes[given.code][given.bits / 8];
}

}  // namespace ndk::rt
