#pragma once

#include <vector>

#include "compiler/codegen/common/builder.h"
#include "compiler/ir/stmt.h"

namespace ndk::codegen {

/// Where an element lies.
struct Place {
  Value* address = nullptr;
  Type type = Type::Float32;
  bool readOnly = false;  ///< Nothing writes it during the launch.
};

/// Several elements are accessed at once, and on a GPU must be aligned to their whole size.
std::vector<Value*> emitLoad(Builder& b, const Place& place, int count);
void emitStore(Builder& b, const Place& place, Values values);

struct AtomicUpdate {
  Place place;
  ir::Combine combine = ir::Combine::Add;
  Values operands;
  bool needsOld = true;
  /// Every atomic on the array adds and has no result, so a complex one can take its parts in turn.
  bool onlySummed = false;
  Value* latch = nullptr;  ///< The `rt::Latch`, whose lock guards `complex128` elements.
};

/// Returns the old value, or perhaps null if it is not needed.
Value* emitAtomic(Builder& b, const AtomicUpdate& update);

/// Fills in the `rt::Failure` of `latch`, unless another item has claimed it. `values` are its
/// site, then its values.
void emitReport(Builder& b, Value* latch, Value* tag, Values values);

}  // namespace ndk::codegen
