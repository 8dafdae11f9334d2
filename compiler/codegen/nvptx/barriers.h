#pragma once

#include "compiler/codegen/common/builder.h"

namespace ndk::codegen {

/// `group` is empty, or as the operands of `StmtKind::Barrier`.
void emitBarrier(Builder& b, Values group);

Value* emitShuffle(Builder& b, Value* value, Type type, Value* lane);

/// The grid barriers of one function.
class GridBarriers {
 public:
  /// `b` must be at the start of the function.
  explicit GridBarriers(Builder& b);

  /// `counter` is the address of a `uint64`. If `failed` is not null, gives whether it was true in
  /// some thread.
  Value* emit(Value* counter, Value* failed);

 private:
  Value* waitForBlock(Value* flag);
  Value* arriveAndWait(Value* counter, Value* blocks, Value* failed);

  Builder& b_;
  Value* arrivals_;  ///< Holds what the counter reaches at the barrier that was passed last.
};

}  // namespace ndk::codegen
