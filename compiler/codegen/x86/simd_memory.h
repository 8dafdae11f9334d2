#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <optional>

#include "compiler/codegen/x86/progressions.h"

namespace ndk::codegen {

/// The bytes, and the alignment, of a store that passes the cache by.
constexpr int kNonTemporalPiece = 16;
constexpr int kCacheLine = 64;

/// One element for each lane. The memory of idle lanes is left alone, and may not exist.
struct SimdAccess {
  Value* base = nullptr;
  Type type = Type::Float32;
  unsigned lanes = 0;
  Value* mask = nullptr;                   ///< Null if all lanes are active. At least one is.
  std::optional<Progression> progression;  ///< Of `int64` offsets.
  bool isNonTemporal = false;  ///< A store of whole vectors need not leave them in the cache.
  /// Emits the vector of `int64` offsets, for where the progression does not serve.
  llvm::function_ref<Value*()> offsets;
};

Value* emitLoad(Builder& b, const SimdAccess& access);
/// Loads `count` adjacent real elements for each lane: a vector of the first, of the second, and so
/// on. The lanes are a multiple of `count`, which is a power of two.
std::vector<Value*> emitTransposingLoad(Builder& b, const SimdAccess& access, unsigned count);
/// Does nothing unless all the lanes are active, and make one run.
void emitPrefetch(Builder& b, const SimdAccess& access);
void emitStore(Builder& b, const SimdAccess& access, Value* vector);
/// Stores an element of each of the real `vectors` in turn. False, with nothing done, unless
/// together they make one whole run.
bool emitInterleavingStore(Builder& b, const SimdAccess& access, Values vectors);

}  // namespace ndk::codegen
