#include "runtime/support/types.h"

#include <array>

namespace ndk {
namespace {

constexpr std::array<std::string_view, 15> kNames = {
    "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",     "uint16",    "uint32",
    "uint64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};

}  // namespace

std::string_view nameOf(DType type) { return kNames[static_cast<std::size_t>(type)]; }

std::optional<DType> dtypeNamed(std::string_view name) {
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace ndk
